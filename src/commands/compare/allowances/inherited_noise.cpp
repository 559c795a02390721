#include "commands/compare/allowances/inherited_noise.hpp"

#include <algorithm>

#include "base/median.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr double kLargestFactor = 100;

}  // namespace

void InheritedNoise::learn(const JudgedStep& step, const TrackNumbers& backward) {
  std::vector<double> ratios;
  for (const size_t i : backward) {
    if (step.measures[i].norm > 0) ratios.push_back(factor_ * step.rulings[i].ratio());
  }
  factor_ = std::clamp(median(ratios), 1.0, kLargestFactor);
}

}  // namespace traindiff::commands::parity
