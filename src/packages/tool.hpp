#pragma once

#include <functional>
#include <string>
#include <vector>

#include "recording/manifest.hpp"

namespace traindiff::packages {

struct ToolResult {
  bool succeeded = false;
  std::string output;  // with its errors

  // The end of the output as one line, without secrets.
  std::string complaint() const;
};

// Runs a Python or an installer to its end. The output may hold an index's password, so it never
// reaches the disk. `while_waiting` may throw, which ends the program.
ToolResult run_tool(const std::vector<std::string>& command, const Settings& environment,
                    const std::function<void()>& while_waiting = {});

}  // namespace traindiff::packages
