#pragma once

#include <array>

#include "commands/compare/parity.hpp"

namespace traindiff::commands::parity::inference {

// For commands that never train: says whether their models give the same outputs for the same
// inputs, however those are divided among calls.
Report compare_passes(experiment::Trials& trials, std::array<std::vector<std::string>, 2> commands,
                      const Options& options);

}  // namespace traindiff::commands::parity::inference
