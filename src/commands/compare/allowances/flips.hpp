#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// A ReLU or a maximum that flips on rounding makes the gradients jump. That is believed only where
// mirrored reruns of A jump as far. In the first step, where the sides are a rounding apart, they
// must also jump the same way.
class Flips {
 public:
  // `levels` have been measured.
  explicit Flips(size_t levels) : measured_levels_(levels) {}

  // With the flips that have been allowed for.
  double noise_of(const Measure& measure) const;

  // Whether larger flips account for all `suspects`. If so, they are noise from now on.
  bool account_for(const JudgedStep& step, const TrackNumbers& suspects, bool is_first_step);

 private:
  size_t measured_levels_;
  size_t allowed_levels_ = 0;
};

}  // namespace traindiff::commands::parity
