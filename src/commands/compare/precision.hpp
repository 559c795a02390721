#pragma once

#include "commands/compare/launcher.hpp"
#include "commands/compare/study.hpp"

namespace traindiff::commands::parity {

// The first steps of `own`, with float64 for float32 in their passes. Null where it cannot be run
// so, or has narrower types, whose loss would then pass for rounding.
Run run_without_rounding(SideLauncher& launcher, Side side, const FullRun& own, int64_t steps);

// Runs the first step of one side in float64, and says how far each side's gradients are from that.
// Nothing where neither side can be run so.
Finding distances_to_float64(SideLauncher& launcher, const Study& study);

}  // namespace traindiff::commands::parity
