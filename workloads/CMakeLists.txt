include(${PROJECT_SOURCE_DIR}/cmake/LibTorch.cmake)
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set(names imagenet_resnet imagenet_vit wmt librispeech_conformer librispeech_deepspeech fastmri
          ogbg criteo1tb)

if(Python3_FOUND)
  foreach(name ${names})
    file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}_jax
         CONTENT "#!/bin/sh\nexec '${Python3_EXECUTABLE}' '${CMAKE_CURRENT_SOURCE_DIR}/jax/${name}.py' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                          WORLD_EXECUTE)
  endforeach()
endif()

if(NOT TARGET libtorch)
  message(STATUS "No PyTorch in the Python that was found: the LibTorch workloads are left out")
  return()
endif()

# One program that goes by the name it is called with: LibTorch's headers take most of the compile
# time, and its kernels all of the run time.
add_executable(libtorch_workloads libtorch/models.cpp libtorch/options.cpp
               libtorch/training_loop.cpp)
target_link_libraries(libtorch_workloads PRIVATE libtorch traindiff::recorder)
target_compile_options(libtorch_workloads PRIVATE -O0 -Wall -Wextra)
target_precompile_headers(libtorch_workloads PRIVATE <torch/nn.h> <torch/optim.h>)
set_source_files_properties(libtorch/options.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
add_dependencies(programs libtorch_workloads)

foreach(name ${names} faulty_gather)
  file(CREATE_LINK libtorch_workloads ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} SYMBOLIC)
  add_custom_target(${name})
  add_dependencies(${name} libtorch_workloads)
endforeach()
