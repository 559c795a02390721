#pragma once

#include <map>

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// A long sum, as in a softmax over a large vocabulary, loses its small terms alike in every rerun.
// Only a side's distance from its own run in float64 shows that error.
class BiasedRounding {
 public:
  // How many times the noise a distance may be, to be put down to this. A gradient may be
  // further off where the error has entered before, in the forward pass.
  static constexpr double kMostRatio = 128;

  // Of a side's distance from its run in float64. One that is much further off has drawn other
  // numbers, or taken another path.
  static bool may_be_rounding(double distance, const Track& track, const Measure& measure);

  // True if the noise was raised, from this step on.
  bool account_for(const JudgedStep& step);

  double factor() const { return factor_; }  // of all noise
  double factor_of(size_t number, const Track& track) const;

 private:
  double factor_ = 1;
  std::map<size_t, double> further_;  // by gradient; also for its update and its state
};

}  // namespace traindiff::commands::parity
