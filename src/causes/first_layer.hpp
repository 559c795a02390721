#pragma once

#include "experiment/trials.hpp"

namespace traindiff::causes {

// Where two runs first differ in a forward pass's output, replays both up to that pass with its
// layers recorded, and makes the first layer that differs the report's first divergence.
void find_first_layer(Report& report, experiment::Trials& trials, const launch::Setup& setup_a,
                      const launch::Setup& setup_b);

}  // namespace traindiff::causes
