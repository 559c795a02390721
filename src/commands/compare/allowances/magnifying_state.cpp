#include "commands/compare/allowances/magnifying_state.hpp"

#include <algorithm>

namespace traindiff::commands::parity {
namespace {

constexpr double kLargestFactor = 4;

}  // namespace

double MagnifyingState::mirrored_rounding(const JudgedStep& step, size_t state) const {
  const TrackNumbers gradients = step.present({Role::kGradient});
  double size = 0;
  for (size_t level = 0; level < flip_levels_; ++level) {
    const auto jumps = [&](size_t i) {
      return step.measures[i].flips.at(level).size > kNoiseMargin * step.rulings[i].noise;
    };
    if (gradients.empty() || std::any_of(gradients.begin(), gradients.end(), jumps)) break;
    size = std::max(size, step.measures[state].flips.at(level).size);
  }
  return size;
}

bool MagnifyingState::account_for(const JudgedStep& step, size_t state, double noise) {
  const double size = std::min(mirrored_rounding(step, state), kLargestFactor * noise);
  if (!(step.measures[state].distance <= kNoiseMargin * size && size / noise > factor_))
    return false;
  factor_ = size / noise;
  return true;
}

}  // namespace traindiff::commands::parity
