# Each probe is a program, so that the launcher links none of what they test.
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)

add_custom_target(traindiff_probes ALL)
function(traindiff_probe name)
  set(target traindiff-${name}-probe)
  add_executable(${target} ${name}_probe.cpp)
  target_link_libraries(${target} PRIVATE traindiff_options ${ARGN})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TRAINDIFF_RUNTIME_DIR})
  add_dependencies(traindiff_probes ${target})
endfunction()

traindiff_probe(cpu Threads::Threads)
if(NOT TRAINDIFF_HAS_CUDA)
  return()
endif()

traindiff_probe(cuda CUDA::cublas CUDA::cudart)
traindiff_nvcc(atomic_sums.cu ${CMAKE_CURRENT_BINARY_DIR}/atomic_sums.o -c -Xcompiler=-fPIC)
target_sources(traindiff-cuda-probe PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/atomic_sums.o)

# cuDNN comes apart from the toolkit, and often only with PyTorch's wheels.
find_package(Python3 COMPONENTS Interpreter QUIET)
set(cudnn_roots ${CUDAToolkit_LIBRARY_DIR}/.. ${Python3_SITELIB}/nvidia/cudnn)
find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${cudnn_roots} PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 libcudnn.so.8 NAMES_PER_DIR
             HINTS ${CUDNN_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64)
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  message(STATUS "No cuDNN: its probes will be skipped")
  return()
endif()
traindiff_probe(cudnn ${CUDNN_LIBRARY} CUDA::cudart)
target_include_directories(traindiff-cudnn-probe SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
# RPATH, unlike RUNPATH, also finds the parts that cuDNN loads by itself.
target_link_options(traindiff-cudnn-probe PRIVATE LINKER:--disable-new-dtags)
