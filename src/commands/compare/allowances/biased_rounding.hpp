#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// A long sum, as in a softmax over a large vocabulary, loses its small terms alike in every rerun.
// Only a side's distance from its own run in float64 shows that error.
class BiasedRounding {
 public:
  // How many times the noise a distance may be, to be put down to this.
  static constexpr double kMostRatio = 128;

  // True if the noise was raised, from this step on.
  bool account_for(const JudgedStep& step);

  double factor() const { return factor_; }

 private:
  double factor_ = 1;
};

}  // namespace traindiff::commands::parity
