#pragma once

#include <cstdint>

#include "tensor/strides.hpp"

namespace traindiff::cuda {

// A tensor in the memory of a CUDA device.
struct DeviceArray {
  uint64_t address = 0;  // of the first element
  Strides strides;
  // The CUstream that writes it, with 1 for the legacy default stream as in CUDA. 0 if unknown:
  // all the work of its context is then waited for.
  uint64_t stream = 0;
};

}  // namespace traindiff::cuda
