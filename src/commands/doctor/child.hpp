#pragma once

#include <string>
#include <vector>

#include "recording/manifest.hpp"

namespace traindiff::commands {

struct ChildOutput {
  std::vector<std::string> lines;  // standard output and error
  std::string failure;             // "" if it succeeded
};

// Runs a short command in a fresh process. One that hangs is ended.
ChildOutput run_child(const std::vector<std::string>& command, const Settings& environment);

}  // namespace traindiff::commands
