#pragma once

#include "experiment/trials.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

// Runs the command up to `runs` times, until one run differs from the baseline in `file`.
Report check_against_baseline(experiment::Trials& trials, const fs::path& file, int runs);

// Runs the command `runs` times, and writes `file` only if they all agree.
Report update_baseline(experiment::Trials& trials, const fs::path& file, int runs,
                       bool with_values);

}  // namespace traindiff::commands
