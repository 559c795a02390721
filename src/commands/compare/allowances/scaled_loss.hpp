#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// What counts is what reaches the update. A loss may be scaled and its gradients scaled back, or be
// a rank's share of the whole.
struct ScaledLoss {
  // Returns how many times A's loss B's is, if it has excused that.
  static std::optional<double> excuse(const JudgedStep& step);
};

// Whether it is a whole number or the inverse of one, as counts of ranks and loss scales are.
bool is_whole_ratio(double factor);

}  // namespace traindiff::commands::parity
