#pragma once

#include "experiment/trials.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

// Reruns the command as it is, up to `reruns` times; if one differs, proves the causes by
// experiment and finds their lines. Reports what is known when the trials' budget is spent.
Report explain(experiment::Trials& trials, int reruns);

}  // namespace traindiff::commands
