cmake_minimum_required(VERSION 3.22)
project(traindiff VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

option(TRAINDIFF_TESTS "Build the unit tests" ON)
option(TRAINDIFF_WORKLOADS "Build the LibTorch workloads where PyTorch is installed" ON)

# The build tree has the layout of an installation, so the program finds its parts the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(TRAINDIFF_RUNTIME_DIR ${PROJECT_BINARY_DIR}/lib/traindiff)

include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

foreach(component base protocol tensor formats recording cuda recorder preload result render workspace
        launch packages compare experiment causes baselines commands cli)
  add_subdirectory(src/${component})
endforeach()
add_subdirectory(python)
add_dependencies(traindiff traindiff_recorder traindiff_preload traindiff_preload_chance
                 traindiff_preload_heap traindiff_agent)
include(cmake/Install.cmake)
if(TRAINDIFF_WORKLOADS)
  add_subdirectory(workloads)
endif()
if(TRAINDIFF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
