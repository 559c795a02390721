#pragma once

#include "baselines/divergence.hpp"
#include "baselines/stored_values.hpp"

namespace traindiff::commands {

// Adds where a run parts from its baseline, by how much, and the likely causes.
void describe_mismatch(Report& report, const baselines::BaselineDivergence& divergence,
                       const causes::ConditionChanges& changes,
                       const baselines::StoredValues& values);

}  // namespace traindiff::commands
