# The ledger is linked into the launcher too, which redoes and seals launches with it.
add_library(traindiff_ledger STATIC file_status.cpp journal.cpp ledger.cpp programs.cpp)
target_link_libraries(traindiff_ledger PUBLIC traindiff_options)

add_library(traindiff_file_hooks OBJECT changing_hooks.cpp descriptor_hooks.cpp exec_hooks.cpp
            looking_hooks.cpp opening_hooks.cpp process.cpp)
target_link_libraries(traindiff_file_hooks PUBLIC traindiff_ledger ${CMAKE_DL_LIBS})

# Experiments load the second in place of the first, so no other run has its further hooks.
add_library(traindiff_preload SHARED)
add_library(traindiff_preload_chance SHARED answers.cpp askers.cpp chance_hooks.cpp)
target_link_libraries(traindiff_preload PRIVATE traindiff_file_hooks)
target_link_libraries(traindiff_preload_chance PRIVATE traindiff_file_hooks)
add_library(traindiff_preload_heap SHARED heap_hooks.cpp)
target_link_libraries(traindiff_preload_heap PRIVATE traindiff_options ${CMAKE_DL_LIBS})
foreach(target traindiff_preload traindiff_preload_chance traindiff_preload_heap)
  target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:-z,defs LINKER:-z,now)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TRAINDIFF_RUNTIME_DIR})
endforeach()

# They are loaded into other people's programs, so they need libc alone, and no sanitizer's runtime.
foreach(target traindiff_ledger traindiff_file_hooks traindiff_preload_chance traindiff_preload_heap)
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=all
                         -fno-plt -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
endforeach()
