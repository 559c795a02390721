#pragma once

#include <string>
#include <vector>

#include "experiment/trials.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

struct BisectRequest {
  std::string good;  // a recording or a file of variables
  std::string bad;
  launch::Profile profile;
  std::vector<std::string> assignments;
};

// Finds the smallest sets of changes between two environments that change the command's result or
// make it fail.
Report bisect(experiment::Trials& trials, const BisectRequest& request);

}  // namespace traindiff::commands
