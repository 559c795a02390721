#pragma once

#include <vector>

#include "tensor/kernels.hpp"
#include "tensor/tally.hpp"

namespace traindiff::inline tensor {

// Those that this CPU can run, the fastest first.
const std::vector<Kernels>& supported_kernels();

// Gives what tally_elements gives, at the speed of memory.
Tally tally_elements_fast(const Elements& elements, const Tolerance& tolerance,
                          const Kernels& kernels = supported_kernels().front());

}  // namespace traindiff::inline tensor
