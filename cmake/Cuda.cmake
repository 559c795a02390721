# Sets TRAINDIFF_HAS_CUDA and defines traindiff_nvcc. nvcc is called directly: one small file does not
# repay the time that CMake takes to set up its CUDA language.
option(TRAINDIFF_CUDA "Build the GPU probes where nvcc is installed" ON)
set(TRAINDIFF_CUDA_ARCHITECTURES 75 80 90 100 120 CACHE STRING
    "Machine code for those that nvcc knows, and PTX for the first")

set(TRAINDIFF_HAS_CUDA OFF)
if(TRAINDIFF_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(TRAINDIFF_HAS_CUDA ON)
  endif()
endif()

# Compiles `source` to `output`, with the options that follow.
function(traindiff_nvcc source output)
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known)
  # The source is compiled once, for the oldest; only the assembler runs for each architecture.
  list(GET TRAINDIFF_CUDA_ARCHITECTURES 0 oldest)
  set(codes -gencode=arch=compute_${oldest},code=compute_${oldest})
  foreach(architecture ${TRAINDIFF_CUDA_ARCHITECTURES})
    if(known MATCHES "sm_${architecture}(\n|$)")
      list(APPEND codes -gencode=arch=compute_${oldest},code=sm_${architecture})
    endif()
  endforeach()
  get_filename_component(folder ${output} DIRECTORY)
  set(depfile ${CMAKE_CURRENT_BINARY_DIR}/${source}.d)
  add_custom_command(
    OUTPUT ${output} DEPENDS ${source} DEPFILE ${depfile} COMMENT "Compiling ${source} with nvcc"
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -O2 ${codes} ${ARGN}
            -I${PROJECT_SOURCE_DIR}/src -MMD -MF ${depfile} -MT ${output} -o ${output}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} VERBATIM)
endfunction()
