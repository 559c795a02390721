#pragma once

#include "commands/compare/launcher.hpp"
#include "commands/compare/study.hpp"

namespace traindiff::commands::parity {

// The first steps of `own`, with their passes in float64. Null where it cannot be run so.
Run run_in_float64(SideLauncher& launcher, Side side, const FullRun& own, int64_t steps);

// Whether all its ops were seen, and none is narrower than float32.
bool has_wide_ops(const FullRun& run);

// Runs the first step of one side in float64, and says how far each side's gradients are from that.
// Nothing where neither side can be run so.
Finding distances_to_float64(SideLauncher& launcher, const Study& study);

}  // namespace traindiff::commands::parity
