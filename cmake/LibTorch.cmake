# Defines the target `libtorch` from the PyTorch that Python has, if any. PyTorch's own CMake
# package is avoided: for a CUDA build it insists on a matching CUDA toolkit.
find_package(Python3 COMPONENTS Interpreter QUIET)
if(NOT Python3_FOUND)
  return()
endif()
if(NOT TRAINDIFF_TORCH_FACTS)
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -c
            "import torch; print(torch.__path__[0], int(torch.compiled_with_cxx11_abi()), sep=';')"
    OUTPUT_VARIABLE facts OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(TRAINDIFF_TORCH_FACTS "${facts}" CACHE INTERNAL "PyTorch's folder and C++ ABI")
endif()
if(NOT TRAINDIFF_TORCH_FACTS)
  return()
endif()
list(GET TRAINDIFF_TORCH_FACTS 0 torch_folder)
list(GET TRAINDIFF_TORCH_FACTS 1 torch_abi)

# A wheel keeps everything in the package; conda keeps it in the environment's prefix.
set(torch_roots ${torch_folder} ${torch_folder}/../../../..)
find_path(TORCH_INCLUDE_DIR torch/csrc/api/include/torch/nn.h PATHS ${torch_roots}
          PATH_SUFFIXES include NO_DEFAULT_PATH)
foreach(name torch torch_cpu torch_cuda c10)
  find_library(TORCH_${name}_LIBRARY ${name} PATHS ${torch_roots} PATH_SUFFIXES lib NO_DEFAULT_PATH)
endforeach()
if(NOT TORCH_INCLUDE_DIR OR NOT TORCH_torch_cpu_LIBRARY)
  return()
endif()

add_library(libtorch INTERFACE IMPORTED)
target_include_directories(libtorch INTERFACE ${TORCH_INCLUDE_DIR}
                           ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
target_compile_definitions(libtorch INTERFACE _GLIBCXX_USE_CXX11_ABI=${torch_abi})
target_link_libraries(libtorch INTERFACE ${TORCH_torch_cpu_LIBRARY} ${TORCH_c10_LIBRARY})
target_link_options(libtorch INTERFACE LINKER:--allow-shlib-undefined)
if(TORCH_torch_cuda_LIBRARY)
  # Nothing refers to it, but loading it registers the CUDA kernels.
  target_link_libraries(libtorch INTERFACE -Wl,--no-as-needed ${TORCH_torch_cuda_LIBRARY}
                        -Wl,--as-needed)
endif()
