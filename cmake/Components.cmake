add_library(traindiff_options INTERFACE)
target_compile_options(traindiff_options INTERFACE -Wall -Wextra -Wshadow
                       -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
target_include_directories(traindiff_options INTERFACE ${PROJECT_SOURCE_DIR}/src
                           ${PROJECT_SOURCE_DIR}/include)
target_include_directories(traindiff_options SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})
target_link_options(traindiff_options INTERFACE LINKER:--as-needed LINKER:--gc-sections)

# The static library traindiff_<name>, made of the sources below the calling folder.
function(traindiff_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE;EXCLUDE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(arg_EXCLUDE)
    list(REMOVE_ITEM sources ${arg_EXCLUDE})
  endif()
  add_library(traindiff_${name} STATIC ${sources})
  target_link_libraries(traindiff_${name} PUBLIC traindiff_options ${arg_PUBLIC}
                        PRIVATE ${arg_PRIVATE})
endfunction()
