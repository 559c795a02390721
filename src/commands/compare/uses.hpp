#pragma once

#include "compare/layouts/tensor_map.hpp"
#include "recording/recording.hpp"

namespace traindiff::commands::parity {

// Gives the parameters the uses that the run has noted, and sorts them by those, the unused last.
void add_uses(const Recording& recording, compare::MapSide& side);

}  // namespace traindiff::commands::parity
