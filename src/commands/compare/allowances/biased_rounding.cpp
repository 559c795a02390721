#include "commands/compare/allowances/biased_rounding.hpp"

#include <algorithm>

namespace traindiff::commands::parity {
namespace {

// The sides may err in opposite directions.
constexpr double kOfBothSides = 2;
// The widest gap is left at this many times the raised noise, since other batches round otherwise.
constexpr double kRatioLeft = 2;

}  // namespace

bool BiasedRounding::may_be_rounding(double distance, const Track& track, const Measure& measure) {
  return distance <= kMostRatio * std::max(measure.noise, track.epsilon * measure.norm) ||
         (track.role == Role::kGradient && distance <= kOfBothSides * measure.distance);
}

bool BiasedRounding::account_for(const JudgedStep& step) {
  TrackNumbers forward =
      step.outside(step.present({Role::kLayerInput, Role::kLayerOutput, Role::kLoss}));
  // These may be in other units.
  std::erase_if(forward, [&](size_t i) { return step.measures[i].relative() > kGross; });
  TrackNumbers gaps = step.outside(step.present({Role::kGradient}));
  gaps.insert(gaps.end(), forward.begin(), forward.end());
  double widest = 0;
  TrackNumbers magnified;
  for (const size_t i : gaps) {
    const Ruling& ruling = step.rulings[i];
    if (!(ruling.distance <= kOfBothSides * step.measures[i].rounding + ruling.noise)) return false;
    if (ruling.ratio() <= kMostRatio) {
      widest = std::max(widest, ruling.ratio());
    } else if (step.tracks[i].role == Role::kGradient && !forward.empty()) {
      magnified.push_back(i);
    } else {
      return false;
    }
  }
  if (widest <= kRatioLeft) return false;
  factor_ *= widest / kRatioLeft;
  for (const size_t i : magnified)
    further_.try_emplace(i, 1).first->second *= step.rulings[i].ratio() / widest;
  return true;
}

double BiasedRounding::factor_of(size_t number, const Track& track) const {
  const std::optional<size_t> update = track.role == Role::kUpdate ? number : track.update;
  const auto own = further_.find(update ? gradient_of(*update) : number);
  return factor_ * (own == further_.end() ? 1 : own->second);
}

}  // namespace traindiff::commands::parity
