#pragma once

#include <string>
#include <vector>

#include "compare/layouts/map_file.hpp"
#include "experiment/trials.hpp"
#include "result/report.hpp"
#include "tensor/tolerance.hpp"

namespace traindiff::commands::parity {

struct Options {
  bool copy_init = false;
  bool perturb_init = false;
  bool align = false;            // which copies the initial weights too
  bool verdict_only = false;     // the sides are known to repeat, and no fault is looked for
  std::string command_to_align;  // what the user would type for that
  compare::MapFile map;
  Tolerance tolerance;  // with a bound, it stands in for the measured noise
};

// Runs two commands, in any frameworks, under the setup and limits of `trials.request()`, and says
// whether they train alike; or if they never train, whether their models give the same outputs.
Report compare_within_noise(experiment::Trials& trials, const std::vector<std::string>& command_a,
                            const std::vector<std::string>& command_b, const Options& options);

}  // namespace traindiff::commands::parity
