#pragma once

#include "compare/runs/recording_comparison.hpp"
#include "experiment/trials.hpp"

namespace traindiff::causes {

// Proves what a resume has lost, by carrying it over from the process that stopped. `request` made
// `resumed`, and `report` is its comparison with `straight`. Causes that this does not settle stay.
void prove_lost_state(Report& report, experiment::Trials& trials, const launch::RunRequest& request,
                      const Recording& straight, const Recording& resumed);

}  // namespace traindiff::causes
