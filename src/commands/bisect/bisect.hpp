#pragma once

#include <functional>
#include <string>
#include <vector>

#include "experiment/trials.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

// The verdict of `compare` on two commands.
using Comparer = std::function<Report(experiment::Trials&, const std::vector<std::string>& a,
                                      const std::vector<std::string>& b)>;

struct BisectRequest {
  std::vector<std::string> good;  // the paths of what a Side is read from
  std::vector<std::string> bad;
  launch::Profile profile;
  std::vector<std::string> assignments;
  Comparer compare;
};

// Finds the smallest sets of variables and packages that change the command's result between two
// environments, or make it fail.
Report bisect(experiment::Trials& trials, const BisectRequest& request);

}  // namespace traindiff::commands
