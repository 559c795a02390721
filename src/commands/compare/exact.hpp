#pragma once

#include <string>
#include <vector>

#include "experiment/trials.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

// Runs both commands under the setup and limits of `trials.request()`, and wants equal bits.
// Where one of them stops and resumes, a difference is traced to the state that it lost.
Report compare_exactly(experiment::Trials& trials, const std::vector<std::string>& command_a,
                       const std::vector<std::string>& command_b);

}  // namespace traindiff::commands
