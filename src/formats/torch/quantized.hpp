#pragma once

#include <optional>
#include <vector>

#include "formats/support/builder.hpp"

namespace traindiff::formats {

// value = (integer - zero point) * scale, with one of each for the tensor or for each channel.
struct Quantization {
  std::vector<double> scales;
  std::vector<double> zero_points;
  std::optional<int64_t> axis;
};

// The float32 values, rounded as Tensor.dequantize() rounds them.
Array dequantized(const Array& integers, Quantization quantization);

// Reads a small array into memory.
std::vector<double> reals_of(const Array& array);

}  // namespace traindiff::formats
