#pragma once

#include <map>

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// A long sum loses its small terms alike in every rerun, so two sides' sums can be many ULPs apart
// where reruns are one. State that magnifies such a sum, as Shampoo's inverse root does, is then
// that many times as far apart as its reruns, and passes it on to the update and to later steps.
class LongSums {
 public:
  double noise_of(size_t track, const Measure& measure) const;

  // The largest that has been allowed for.
  double factor() const;

  // Call it in every step. `gradient_gaps` has, by update, the largest share by which its gradient
  // has been off: that much of a sum's gap is not its own.
  void measure(const JudgedStep& step, const std::vector<double>& gradient_gaps);

  // Raises the noise of one parameter's state and update, if that accounts for `state`.
  bool account_for(const JudgedStep& step, size_t state);

  // From a step in which nothing was outside.
  void learn(const JudgedStep& step);

 private:
  std::map<size_t, double> ulps_;     // by update: how far apart its parameter's sums have been
  std::map<size_t, double> factors_;  // by track
  double passed_on_ = 1;
};

}  // namespace traindiff::commands::parity
