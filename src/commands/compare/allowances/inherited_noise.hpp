#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// Sides that are further apart than the reruns were will stay so, in proportion. So after the first
// step, what counts is a jump in that proportion.
class InheritedNoise {
 public:
  // For the noise of the step to come.
  double factor() const { return factor_; }

  // From a step in which nothing was outside. `backward` are its gradients, or else its updates.
  void learn(const JudgedStep& step, const TrackNumbers& backward);

 private:
  double factor_ = 1;
};

}  // namespace traindiff::commands::parity
