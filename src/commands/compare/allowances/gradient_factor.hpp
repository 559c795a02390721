#pragma once

#include <optional>

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// Clipping, a loss scale or accumulation may come before the gradient is seen on one side only, so
// all of B's gradients may be one multiple of A's. That is excused only if the updates agree.
struct GradientFactor {
  // Nothing unless one factor accounts for nearly all of the difference.
  static std::optional<GradientFactor> of(const JudgedStep& step);

  // What is left of a gradient's distance, in A's units.
  // Adam and its kin hide a factor in the update, though nothing has scaled it back.
  bool reaches_second_moments(const JudgedStep& step) const;
  double distance_beyond(const Measure& gradient) const;

  double value = 1;
};

}  // namespace traindiff::commands::parity
