#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace traindiff::commands {

enum class OptionForm : uint8_t { kFlag, kValue, kList };

// What one of traindiff's own commands takes, so that a suite can launch any of them.
struct CommandSyntax {
  std::string name;
  std::map<std::string, OptionForm> options;  // without their dashes
  std::vector<std::string> operands;
  bool launches = false;  // a command line follows "--"
};

}  // namespace traindiff::commands
