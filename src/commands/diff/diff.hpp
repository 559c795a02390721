#pragma once

#include <string>

#include "compare/checkpoints/checkpoint_comparison.hpp"

namespace traindiff::commands {

struct DiffRequest {
  std::string a;  // a checkpoint, a folder of them, a recording or a hash list
  std::string b;
  bool match_layouts = false;
  std::string map;
  compare::CompareOptions options;
};

Report diff(const DiffRequest& request);

}  // namespace traindiff::commands
