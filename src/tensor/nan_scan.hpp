#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tensor/dtype.hpp"
#include "tensor/nan_test.hpp"

namespace traindiff::inline tensor {

NanTest nan_test(const Encoding& encoding);

// The number of elements that are NaN, or that have a NaN part. Needs no alignment.
uint64_t count_nans(DType dtype, std::span<const std::byte> bytes);

}  // namespace traindiff::inline tensor
