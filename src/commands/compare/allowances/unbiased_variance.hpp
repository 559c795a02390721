#pragma once

#include <optional>

#include "compare/layouts/values.hpp"
#include "launch/settings/frameworks.hpp"

namespace traindiff::commands::parity {

// PyTorch's running variance is unbiased and Flax's biased, so PyTorch's may be the larger by up to
// 1 / (n - 1) of itself, for n values in a batch.
struct UnbiasedVariance {
  // Nothing unless the two frameworks can keep it differently. Null is a native program, which may
  // keep it either way.
  static std::optional<UnbiasedVariance> between(const launch::Framework* a,
                                                 const launch::Framework* b, int64_t samples);

  // What is left of the distance.
  double distance_beyond(const compare::Values& a, const compare::Values& b) const;

  int64_t samples = 0;
  bool a_is_unbiased = true;
};

}  // namespace traindiff::commands::parity
