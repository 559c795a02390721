#pragma once

#include "commands/compare/judged_step.hpp"

namespace traindiff::commands::parity {

// Optimizers keep the same thing in other units, as momentum with or without the learning rate in
// it. The updates show whether it comes to the same.
struct OptimizerUnits {
  // Changes the ruling, if `state` is outside only by a constant factor.
  static bool excuse(const JudgedStep& step, size_t state);
};

}  // namespace traindiff::commands::parity
