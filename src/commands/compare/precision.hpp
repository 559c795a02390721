#pragma once

#include "commands/compare/launcher.hpp"
#include "commands/compare/study.hpp"

namespace traindiff::commands::parity {

// Runs the first step of one side in float64, and says how far each side's gradients are from that.
// Nothing where neither side can be run so.
Finding distances_to_float64(SideLauncher& launcher, const Study& study);

}  // namespace traindiff::commands::parity
