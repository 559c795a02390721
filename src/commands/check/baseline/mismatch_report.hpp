#pragma once

#include "commands/check/baseline/divergence.hpp"
#include "commands/check/baseline/stored_values.hpp"

namespace traindiff::commands {

// Adds where a run parts from its baseline, by how much, and the likely causes.
void describe_mismatch(Report& report, const BaselineDivergence& divergence,
                       const causes::ConditionChanges& changes, const StoredValues& values);

}  // namespace traindiff::commands
