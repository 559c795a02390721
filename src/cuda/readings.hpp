#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cuda/device_array.hpp"
#include "tensor/digest.hpp"
#include "tensor/dtype.hpp"

namespace traindiff::cuda {

// What is to be learned of an array, beside its digest.
struct Question {
  DeviceArray array;
  std::optional<DType> nans_as;  // whether it holds a NaN of this type
  bool wants_value = false;      // for a single number
};

struct Reading {
  Digest digest;
  bool has_nan = false;
  std::optional<std::array<std::byte, 8>> value;
};

// The answers to some questions, in their order.
struct Readings {
  std::vector<Reading> all;
  bool are_due = false;   // until they have been collected
  bool are_lost = false;  // the kernel failed meanwhile
};

}  // namespace traindiff::cuda
