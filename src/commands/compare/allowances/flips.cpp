#include "commands/compare/allowances/flips.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"

namespace traindiff::commands::parity {
namespace {

// How many times as far as the reruns the sides may jump.
constexpr double kMargin = 3;

}  // namespace

double Flips::noise_of(const Measure& measure) const {
  double noise = measure.noise;
  for (size_t level = 0; level < allowed_levels_; ++level)
    noise = std::max(noise, measure.flips.at(level).size);
  return noise;
}

bool Flips::account_for(const JudgedStep& step, const TrackNumbers& suspects, bool is_first_step) {
  for (size_t level = allowed_levels_; level < measured_levels_; ++level) {
    std::vector<double> alignments;
    bool is_large_enough = true;
    for (const size_t i : suspects) {
      const Measure::Flips& flips = step.measures[i].flips.at(level);
      is_large_enough &=
          step.rulings[i].distance <= kMargin * flips.size + kNoiseMargin * step.rulings[i].noise;
      alignments.push_back(flips.along / std::pow(step.measures[i].distance, 2));
    }
    if (!is_large_enough || (is_first_step && median(alignments) < 1 / kMargin)) continue;
    allowed_levels_ = level + 1;
    return true;
  }
  return false;
}

}  // namespace traindiff::commands::parity
