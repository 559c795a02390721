#pragma once

#include <vector>

#include "causes/definition.hpp"

namespace traindiff::causes {

// What the recordings suggest, best first. Nothing is listed without evidence for it.
std::vector<Cause> likely_causes(const Evidence& evidence);

// The same from what has changed alone, which serves baselines too.
std::vector<Cause> likely_causes(const ChangedConditions& changed);

bool is_about_conditions(const Cause& cause);

}  // namespace traindiff::causes
