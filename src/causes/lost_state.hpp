#pragma once

#include <string>
#include <vector>

#include "compare/runs/recording_comparison.hpp"

namespace traindiff::causes {

// What one run lost when it stopped and resumed, where the other went straight on: one cause for
// each piece of state. Nothing if the runs part before any such resume.
std::vector<Cause> lost_state_causes(const compare::RecordingComparison& comparison,
                                     const Recording& a, const Recording& b);

// The cause to report if this piece turns out to matter. It is one of the `guesses` where that
// names the same.
Cause cause_of_losing(const note::Carriable& piece, int64_t resumed_after,
                      const std::vector<Cause>& guesses, const Recording& resumed);

}  // namespace traindiff::causes
