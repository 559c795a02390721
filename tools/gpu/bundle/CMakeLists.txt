# The top of the offline bundle, whose build folder already holds the launcher and the recorder.
cmake_minimum_required(VERSION 3.22)
project(traindiff_gpu LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(TRAINDIFF_RUNTIME_DIR ${PROJECT_BINARY_DIR}/lib/traindiff)
set(XXHASH_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/third_party)
option(TRAINDIFF_WORKLOADS "Build the LibTorch workloads" ON)

find_package(Threads REQUIRED)
include(cmake/Components.cmake)
include(cmake/Cuda.cmake)
if(NOT TRAINDIFF_HAS_CUDA)
  message(FATAL_ERROR "CUDA 12 or later was not found: put nvcc on PATH, or set CUDAToolkit_ROOT")
endif()

add_library(traindiff::recorder SHARED IMPORTED)
set_target_properties(traindiff::recorder PROPERTIES
                      IMPORTED_LOCATION ${TRAINDIFF_RUNTIME_DIR}/libtraindiff.so
                      INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
add_custom_target(programs)

add_subdirectory(src/commands/doctor/probes)
if(TRAINDIFF_WORKLOADS)
  add_subdirectory(workloads)
endif()
