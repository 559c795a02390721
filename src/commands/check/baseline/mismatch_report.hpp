#pragma once

#include "commands/check/baseline/divergence.hpp"
#include "commands/check/baseline/stored_values.hpp"

namespace traindiff {

// What has changed since the baseline, the likeliest cause first.
std::vector<Cause> causes_among(const ConditionChanges& changes, const std::string& symptom,
                                bool looks_like_rounding = false);

// Adds where a run parts from its baseline, by how much, and the likely causes.
void describe_mismatch(Report& report, const BaselineDivergence& divergence,
                       const ConditionChanges& changes, const StoredValues& values);

}  // namespace traindiff
