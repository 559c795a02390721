#pragma once

#include <string>
#include <vector>

#include "compare/runs/recording_comparison.hpp"

namespace traindiff::causes {

// What one run lost when it stopped and resumed, where the other went straight on: one cause for
// each piece of state. Nothing if the runs part before any such resume.
std::vector<Cause> lost_state_causes(const compare::RecordingComparison& comparison,
                                     const Recording& a, const Recording& b);

}  // namespace traindiff::causes
