#pragma once

#include "compare/runs/recording_comparison.hpp"

namespace traindiff::compare {

// Amends the verdict on two runs with what their ranks show: a dead or missing rank makes it an
// error, and replicas that drift make it "different" even where the runs agree.
void judge_ranks(RecordingComparison& comparison, const Recording& a, const Recording& b,
                 const NamePredicate& wanted);

}  // namespace traindiff::compare
