#include "commands/compare/allowances/biased_rounding.hpp"

#include <algorithm>

namespace traindiff::commands::parity {
namespace {

// The sides may err in opposite directions.
constexpr double kOfBothSides = 2;
// The widest gap is left at this many times the raised noise, since other batches round otherwise.
constexpr double kRatioLeft = 2;

}  // namespace

bool BiasedRounding::account_for(const JudgedStep& step) {
  double widest = 0;
  for (const size_t i : step.outside(
           step.present({Role::kLayerInput, Role::kLayerOutput, Role::kLoss, Role::kGradient}))) {
    const Ruling& ruling = step.rulings[i];
    if (step.tracks[i].role != Role::kGradient && step.measures[i].relative() > kGross)
      continue;  // It may be in other units.
    if (!(ruling.ratio() <= kMostRatio &&
          ruling.distance <= kOfBothSides * step.measures[i].rounding + ruling.noise))
      return false;
    widest = std::max(widest, ruling.ratio());
  }
  if (widest <= kRatioLeft) return false;
  factor_ *= widest / kRatioLeft;
  return true;
}

}  // namespace traindiff::commands::parity
