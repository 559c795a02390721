#pragma once

#include "experiment/trials.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

// Reruns the command as it is, up to `reruns` times; if one differs, proves the causes by
// experiment and finds their lines. Reports what is known when the trials' budget is spent.
// `on_difference` is shown the report as soon as two runs have differed.
Report explain(experiment::Trials& trials, int reruns,
               const std::function<void(const Report&)>& on_difference);

}  // namespace traindiff::commands
