#pragma once

#include <span>
#include <vector>

#include "tensor/blocks.hpp"
#include "tensor/deviation.hpp"
#include "tensor/tensor.hpp"
#include "tensor/tolerance.hpp"

namespace traindiff::inline tensor {

struct Difference {
  Deviation deviation;
  bool all_close = true;  // every mismatched element is within the tolerance
};

// Compares tensors of equal shapes, of any two dtypes, in one pass over their values.
std::vector<Difference> measure_differences(std::span<const TensorPair> pairs,
                                            const Tolerance& tolerance,
                                            const Progress& progress = {});

Difference measure_difference(const Tensor& a, const Tensor& b, const Tolerance& tolerance);
Deviation measure_deviation(const Tensor& a, const Tensor& b);

}  // namespace traindiff::inline tensor
