#pragma once

#include "commands/compare/full_run.hpp"

namespace traindiff::commands::parity {

// For the tensors of `run` that differ between its ranks though nothing says that they are shards:
// how they make up tensors of `other`, by their values where both start alike, or else by shape.
Splits find_splits(const FullRun& run, const FullRun& other);

}  // namespace traindiff::commands::parity
