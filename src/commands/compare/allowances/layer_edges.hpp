#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// Two sound ports may differ at a layer's edge, as in where they scale or mask. That shows in a
// large difference which never reaches the loss or the gradients, or heals in a later layer.
struct LayerEdges {
  // Call it once all else in the step has been ruled on.
  static void excuse(const JudgedStep& step);
};

}  // namespace traindiff::commands::parity
