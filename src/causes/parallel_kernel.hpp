#pragma once

#include "causes/definition.hpp"

namespace traindiff::causes {

// A kernel may vary in so few runs that a short proof of another cause never sees it. This repeats
// the ops of the first step in one more launch, and gives the likely cause if one of them varies.
std::optional<Cause> find_varying_op(experiment::ProcessLaboratory& laboratory);

}  // namespace traindiff::causes
