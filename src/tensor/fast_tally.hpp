#pragma once

#include <vector>

#include "tensor/kernels.hpp"
#include "tensor/tally.hpp"

namespace traindiff::inline tensor {

// Those that this CPU can run, the fastest first.
const std::vector<Kernels>& supported_kernels();

// Adds what tally_elements gives to the tally of earlier elements, at the speed of memory. Knowing
// their maxima saves most of the work.
void add_to_tally(Tally& tally, const Elements& elements, const Tolerance& tolerance,
                  const Kernels& kernels = supported_kernels().front());

}  // namespace traindiff::inline tensor
