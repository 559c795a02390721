#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// A gradient whose true value is zero, as that of a bias before BatchNorm, is the rounding of a sum
// of terms of the usual size.
class ZeroGradient {
 public:
  explicit ZeroGradient(const JudgedStep& step);

  double least_noise(const Track& gradient) const;

 private:
  double usual_element_;
};

}  // namespace traindiff::commands::parity
