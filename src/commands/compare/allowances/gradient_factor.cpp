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

double GradientFactor::distance_beyond(const Measure& gradient) const {
  return std::hypot(gradient.norm * (gradient.factor - value), gradient.residual) / std::abs(value);
}

}  // namespace traindiff::commands::parity
