#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "tensor/bytes.hpp"
#include "tensor/dtype.hpp"

// The meaning of the bits of every dtype.
namespace traindiff::inline tensor {

// Writes the value of each number in `bytes`, two for a complex element. Real is float, double or
// long double, and the result is exact if it is at least as wide as the dtype.
template <typename Real>
void decode_numbers(DType dtype, Bytes bytes, Real* values);

inline float half_to_float(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFFU;
  uint32_t wide = (magnitude << 13U) + (magnitude >= 0x7C00 ? 224U << 23U : 112U << 23U);
  if (magnitude < 0x400) wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(wide | (bits & 0x8000U) << 16U);
}

// How many representable values apart two elements of a floating-point dtype are; +0 and -0 are
// none apart. For complex elements, the larger of the two parts' distances.
uint64_t ulp_distance(DType dtype, const std::byte* a, const std::byte* b);

// One element, as the shortest text that tells it from every other value of its dtype.
std::string element_text(DType dtype, const std::byte* element);

}  // namespace traindiff::inline tensor
