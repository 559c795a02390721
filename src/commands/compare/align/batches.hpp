#pragma once

#include "commands/compare/full_run.hpp"

// Two ways to give side B the batches of A. Each returns false where it does not apply. `own_b` is
// a run of B as it is.
namespace traindiff::commands::parity {

// The indices that A's loaders chose. B still makes the batches itself, so that is judged too.
bool write_order(const fs::path& file, const FullRun& a, const FullRun& own_b);

// A's very tensors.
bool write_batches(const fs::path& file, const FullRun& a, const FullRun& own_b);

}  // namespace traindiff::commands::parity
