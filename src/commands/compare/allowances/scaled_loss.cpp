#include "commands/compare/allowances/scaled_loss.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"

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
  std::vector<double> noises;
  for (const size_t i : gradients) {
    const Measure& gradient = step.measures[i];
    if (gradient.norm > 0) noises.push_back(step.rulings[i].noise / gradient.norm);
    squares += std::pow(gradient.norm, 2);
    of_b += std::pow(gradient.factor * gradient.norm, 2) + std::pow(gradient.residual, 2);
  }
  if (losses.empty() || !(squares > 0)) return std::nullopt;
  const Measure& loss = step.measures[losses.front()];
  // A small gap may be all that shows of a small fault, where the gradients' noise hides the rest.
  if (!(loss.relative() > std::max(kGross, 16 * step.rulings[losses.front()].noise / loss.norm)))
    return std::nullopt;
  const bool is_scale = is_whole_ratio(loss.factor) && std::abs(loss.factor - 1) > 0.25;
  // Where the gradients are so noisy that they could hide the same gap, their agreement says
  // nothing.
  const bool could_show = loss.relative() > 4 * kNoiseMargin * median(noises) || is_scale;
  const bool all_agree =
      could_show && step.outside(step.present({Role::kGradient, Role::kUpdate})).empty();
  // Beside a fault of the backward pass, a loss scale is still not the first difference.
  const bool is_scaled_back =
      is_scale && std::abs(std::log(of_b / squares)) < std::abs(std::log(loss.factor));
  if (!all_agree && !is_scaled_back) return std::nullopt;
  step.rulings[losses.front()].grade = Grade::kExcused;
  return loss.factor;
}

}  // namespace traindiff::commands::parity
