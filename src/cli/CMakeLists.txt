file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(traindiff ${sources})
target_link_libraries(traindiff PRIVATE traindiff_commands traindiff_render CLI11::CLI11)
add_dependencies(traindiff traindiff-hdf5)
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O1
                            COMPILE_DEFINITIONS TRAINDIFF_VERSION="${PROJECT_VERSION}")

# Everything that a user runs, without the tests.
add_custom_target(programs DEPENDS traindiff)
