#pragma once

#include <string>
#include <vector>

#include "result/report.hpp"

namespace traindiff::commands {

struct DoctorOptions {
  std::string python;
  std::vector<std::string> topics;  // of the probes; empty for all, or "none"
  int processes = 2;                // for each probe
};

// What on this machine threatens reproducibility.
Report doctor(const DoctorOptions& options);

}  // namespace traindiff::commands
