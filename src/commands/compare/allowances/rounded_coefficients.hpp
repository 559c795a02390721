#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// A decay such as 0.999, rounded to float32, moves 1 - decay by up to 250 ULP; Adam's bias
// correction passes half of that on to the update. It is the same in every rerun, so not noise.
class RoundedCoefficients {
 public:
  // Of an update, a buffer or an optimizer's state.
  static double least_noise(const Track& track, const Measure& measure);

  // The share by which all updates so far were longer on one side, which later values inherit.
  double drift() const { return drift_; }

  void learn(const JudgedStep& step);

 private:
  double drift_ = 0;
};

}  // namespace traindiff::commands::parity
