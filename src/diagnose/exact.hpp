#pragma once

#include <string>
#include <vector>

#include "diagnose/trials.hpp"
#include "report/report.hpp"

namespace traindiff {

// Runs both commands under the pins and limits of `trials.request()`, and wants equal bits.
// Where one of them stops and resumes, a difference is traced to the state that it lost.
Report compare_exactly(Trials& trials, const std::vector<std::string>& command_a,
                       const std::vector<std::string>& command_b);

}  // namespace traindiff
