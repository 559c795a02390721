# The ledger is linked into the launcher too, which redoes and seals launches with it.
add_library(traindiff_ledger STATIC file_status.cpp journal.cpp ledger.cpp programs.cpp)
target_link_libraries(traindiff_ledger PUBLIC traindiff_options)

add_library(traindiff_preload SHARED changing_hooks.cpp descriptor_hooks.cpp exec_hooks.cpp
            looking_hooks.cpp opening_hooks.cpp process.cpp)
target_link_libraries(traindiff_preload PRIVATE traindiff_ledger ${CMAKE_DL_LIBS})

# It is loaded into other people's programs, so it needs libc alone, and no sanitizer's runtime.
foreach(target traindiff_ledger traindiff_preload)
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=all
                         -fno-plt -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON)
endforeach()
target_link_options(traindiff_preload PRIVATE -fno-sanitize=all LINKER:-z,defs LINKER:-z,now)
set_target_properties(traindiff_preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TRAINDIFF_RUNTIME_DIR})
