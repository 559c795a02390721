#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/dtype.hpp"

// The SIMD inner loops of a comparison.
namespace traindiff::inline tensor {

// A kernel's element count is a multiple of this, which every vector width divides.
inline constexpr size_t kKernelStep = 64;

struct KernelInput {
  DType dtype;  // float64, float32, float16 or bfloat16
  const std::byte* a;
  const std::byte* b;
  size_t count;
  double known_max_abs;  // what does not exceed these need not be measured
  double known_max_rel;
  bool check_bound;  // whether to test |a - b| <= atol + rtol * |b|
  double atol;
  double rtol;
};

// Unless every element is finite, the other fields mean nothing.
struct KernelResult {
  bool all_finite;
  bool within_bound;
  uint64_t mismatched;
  uint64_t max_ulp;
  double max_abs;  // exact if it exceeds known_max_abs
  double max_rel;  // the same; for 16-bit floats, to one part in a million
};

struct Kernels {
  const char* name;
  bool (*equal_bytes)(const std::byte* a, const std::byte* b, size_t size);
  KernelResult (*compare_floats)(const KernelInput& input);
};

Kernels kernels_baseline();
#if defined(__x86_64__)
Kernels kernels_avx2();
Kernels kernels_avx512();
#endif

}  // namespace traindiff::inline tensor
