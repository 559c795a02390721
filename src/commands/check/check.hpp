#pragma once

#include "experiment/trials.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

// Runs the command up to `runs` times, until one run differs from the first.
// `first` receives the first run, unless it failed.
Report check(experiment::Trials& trials, int runs, std::optional<Recording>& first,
             bool stores_frozen = false);

}  // namespace traindiff::commands
