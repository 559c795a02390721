#include "commands/compare/allowances/scaled_loss.hpp"

#include <algorithm>
#include <cmath>

namespace traindiff::commands::parity {

bool is_whole_ratio(double factor) {
  const double larger = std::max(factor, 1 / factor);
  return factor > 0 && std::abs(larger / std::round(larger) - 1) < kGross;
}

std::optional<double> ScaledLoss::excuse(const JudgedStep& step) {
  const TrackNumbers losses = step.outside(step.present({Role::kLoss}));
  const TrackNumbers gradients = step.present({Role::kGradient});
  double squares = 0;
  double of_b = 0;
  for (const size_t i : gradients) {
    const Measure& gradient = step.measures[i];
    squares += std::pow(gradient.norm, 2);
    of_b += std::pow(gradient.factor * gradient.norm, 2) + std::pow(gradient.residual, 2);
  }
  if (losses.empty() || !(squares > 0)) return std::nullopt;
  const Measure& loss = step.measures[losses.front()];
  // A small gap may be all that shows of a small fault, where the gradients' noise hides the rest.
  if (!(loss.relative() > std::max(kGross, 16 * step.rulings[losses.front()].noise / loss.norm)))
    return std::nullopt;
  const bool all_agree = step.outside(step.present({Role::kGradient, Role::kUpdate})).empty();
  // Beside a fault of the backward pass, a loss scale is still not the first difference.
  const bool is_scaled_back = is_whole_ratio(loss.factor) && std::abs(std::log(of_b / squares)) <
                                                                 std::abs(std::log(loss.factor));
  if (!all_agree && !is_scaled_back) return std::nullopt;
  step.rulings[losses.front()].grade = Grade::kExcused;
  return loss.factor;
}

}  // namespace traindiff::commands::parity
