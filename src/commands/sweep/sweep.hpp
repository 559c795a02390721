#pragma once

#include "experiment/trials.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

// Changes, one at a time, each setting that should not matter and that applies to this command on
// this machine, and tabulates what the result depends on.
Report sweep(experiment::Trials& trials);

}  // namespace traindiff::commands
