traindiff_component(tensor PUBLIC traindiff_base EXCLUDE chunk_hash.cpp kernels.cpp)
# Tolerances must round alike in every kernel and in the plain code.
target_compile_options(traindiff_tensor PRIVATE -ffp-contract=off)

# The recorder has these within it, and must need no shared library in the training's process.
foreach(component base tensor)
  target_compile_definitions(traindiff_${component} PRIVATE FMT_HEADER_ONLY)
endforeach()

# Compiles <stem>.cpp for one instruction set, as the function <function>_<variant>.
function(traindiff_variant stem function variant)
  set(target traindiff_${stem}_${variant})
  add_library(${target} OBJECT ${stem}.cpp)
  target_link_libraries(${target} PRIVATE traindiff_options)
  target_include_directories(${target} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE TRAINDIFF_VARIANT=${function}_${variant})
  target_compile_options(${target} PRIVATE -ffp-contract=off ${ARGN})
  target_sources(traindiff_tensor PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

traindiff_variant(chunk_hash hash_chunks baseline)
traindiff_variant(kernels kernels baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC's AVX-512 headers leave vectors undefined on purpose.
  set(quiet -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  traindiff_variant(chunk_hash hash_chunks avx2 -mavx2)
  traindiff_variant(chunk_hash hash_chunks avx512 -mavx512f ${quiet})
  traindiff_variant(kernels kernels avx2 -march=haswell -maes)
  traindiff_variant(kernels kernels avx512 -march=skylake-avx512 ${quiet})
endif()
