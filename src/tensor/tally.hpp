#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/bytes.hpp"
#include "tensor/dtype.hpp"
#include "tensor/tolerance.hpp"

namespace traindiff::inline tensor {

// Consecutive elements of two tensors.
struct Elements {
  DType dtype_a = DType::kFloat32;
  DType dtype_b = DType::kFloat32;
  const std::byte* a = nullptr;
  const std::byte* b = nullptr;
  size_t count = 0;
  uint64_t first_index = 0;

  Elements part(size_t start, size_t size) const;
};

struct ElementMismatch {
  uint64_t index = 0;
  std::array<std::byte, 16> a{};
  std::array<std::byte, 16> b{};

  bool operator==(const ElementMismatch&) const = default;
};

// The running statistics of a comparison. Merging gives the same result in any order.
struct Tally {
  static constexpr size_t kMostSamples = 5;

  uint64_t mismatched = 0;
  double max_abs = 0;
  double max_rel = 0;
  uint64_t max_ulp = 0;
  bool all_close = true;
  std::optional<ElementMismatch> worst;  // the first of those that deviate by max_abs
  std::vector<ElementMismatch> samples;  // the first mismatches

  void merge(const Tally& other);
};

// Within one dtype, elements mismatch if their bits differ; across dtypes, if their values do.
// It takes one element at a time, and is the definition that the SIMD kernels are tested against.
Tally tally_elements(const Elements& elements, const Tolerance& tolerance);

}  // namespace traindiff::inline tensor
