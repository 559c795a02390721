# The digest kernel, as a file that the recorder hands to the driver.
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)

add_custom_target(traindiff_cuda_module ALL)
if(NOT TRAINDIFF_HAS_CUDA)
  message(STATUS "No CUDA module: GPU tensors will be copied to the host, and GPU probes skipped")
  return()
endif()

traindiff_nvcc(digest.cu ${TRAINDIFF_RUNTIME_DIR}/digest.fatbin -fatbin --no-compress)
add_custom_target(traindiff_digest_fatbin DEPENDS ${TRAINDIFF_RUNTIME_DIR}/digest.fatbin)

add_library(traindiff_driver_api_check OBJECT driver_api_check.cpp)
target_link_libraries(traindiff_driver_api_check PRIVATE traindiff_options CUDA::toolkit)
add_dependencies(traindiff_cuda_module traindiff_digest_fatbin traindiff_driver_api_check)
