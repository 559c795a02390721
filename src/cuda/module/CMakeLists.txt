# The digest kernel, as a file that the recorder hands to the driver. It is kept as PTX, so that an
# installation needs no nvcc; tools/generate/ptx.py writes that from digest.cu.
configure_file(digest.ptx ${TRAINDIFF_RUNTIME_DIR}/digest.ptx COPYONLY)

include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
if(NOT TRAINDIFF_HAS_CUDA)
  message(STATUS "No CUDA toolkit: the GPU probes of `doctor` are left out")
  return()
endif()

add_library(traindiff_driver_api_check OBJECT driver_api_check.cpp)
target_link_libraries(traindiff_driver_api_check PRIVATE traindiff_options CUDA::toolkit)
