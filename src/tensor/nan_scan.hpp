#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tensor/dtype.hpp"

namespace traindiff::inline tensor {

// The number of elements that are NaN, or that have a NaN part. Needs no alignment.
uint64_t count_nans(DType dtype, std::span<const std::byte> bytes);

}  // namespace traindiff::inline tensor
