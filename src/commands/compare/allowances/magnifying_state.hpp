#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// A move of one ULP leaves much of the rounding in a gradient as it was, so those reruns miss
// it. That matters where an optimizer's state magnifies it, as an inverse root does. Mirrored
// reruns in which no gradient jumps show how much they miss.
class MagnifyingState {
 public:
  explicit MagnifyingState(size_t flip_levels) : flip_levels_(flip_levels) {}

  // For the noise of state and updates.
  double factor() const { return factor_; }

  // Raises the factor if that accounts for `state`, which is outside and has this measured noise.
  bool account_for(const JudgedStep& step, size_t state, double noise);

 private:
  double mirrored_rounding(const JudgedStep& step, size_t state) const;

  size_t flip_levels_;
  double factor_ = 1;
};

}  // namespace traindiff::commands::parity
