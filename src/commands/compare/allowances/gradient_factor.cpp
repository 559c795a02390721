#include "commands/compare/allowances/gradient_factor.hpp"

#include <algorithm>
#include <cmath>

namespace traindiff::commands::parity {
namespace {

constexpr double kLargestRest = 0.02;

}  // namespace

std::optional<GradientFactor> GradientFactor::of(const JudgedStep& step) {
  const TrackNumbers gradients = step.present({Role::kGradient});
  double squares = 0;
  double product = 0;
  for (const size_t i : gradients) {
    squares += std::pow(step.measures[i].norm, 2);
    product += std::pow(step.measures[i].norm, 2) * step.measures[i].factor;
  }
  const GradientFactor factor{product / squares};
  double rest = 0;
  for (const size_t i : gradients) rest += std::pow(factor.distance_beyond(step.measures[i]), 2);
  const double excess = std::abs(factor.value - 1);
  if (excess > kGross && std::sqrt(rest / squares) < kLargestRest * std::min(1.0, excess))
    return factor;
  return std::nullopt;
}

bool GradientFactor::reaches_second_moments(const JudgedStep& step) const {
  const TrackNumbers state = step.present({Role::kOptimizer});
  return std::any_of(state.begin(), state.end(), [&](size_t i) {
    const Measure& moment = step.measures[i];
    return moment.norm > 0 &&
           std::abs(moment.factor - value * value) < 0.1 * std::abs(value * value - value) &&
           std::abs(value - 1) > kNoiseMargin * step.rulings[i].noise / moment.norm;
  });
}

double GradientFactor::distance_beyond(const Measure& gradient) const {
  return std::hypot(gradient.norm * (gradient.factor - value), gradient.residual) / std::abs(value);
}

}  // namespace traindiff::commands::parity
