# It is loaded into other people's processes, whatever C++ runtime they have: it brings its own and
# exports only the C API. It is never unloaded, because it leaves handlers for fork and exit.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(traindiff_recorder SHARED ${sources})
add_library(traindiff::recorder ALIAS traindiff_recorder)
target_link_libraries(traindiff_recorder PRIVATE traindiff_recording traindiff_cuda
                      nlohmann_json::nlohmann_json PUBLIC ${CMAKE_DL_LIBS})
target_include_directories(traindiff_recorder INTERFACE
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(traindiff_recorder PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(traindiff_recorder PROPERTIES OUTPUT_NAME traindiff
                      LIBRARY_OUTPUT_DIRECTORY ${TRAINDIFF_RUNTIME_DIR})
