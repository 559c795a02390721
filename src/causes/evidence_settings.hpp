#pragma once

#include "causes/evidence/conditions.hpp"
#include "causes/evidence/evidence.hpp"

namespace traindiff {

// The suspects among what has changed. It needs no recordings, so it serves baselines too.
// `symptom` and `looks_like_rounding` are as in Evidence.
void suspect_changes(const ConditionChanges& changes, const std::string& symptom,
                     bool looks_like_rounding, Suspects& suspects);

}  // namespace traindiff
