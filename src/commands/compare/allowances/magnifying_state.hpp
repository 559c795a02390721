#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// A long sum rounds its small terms alike after a move of one ULP, so those reruns miss most of its
// rounding. That matters where an optimizer's state magnifies it, as an inverse root does. Mirrored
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
