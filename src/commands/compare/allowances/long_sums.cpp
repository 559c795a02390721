#include "commands/compare/allowances/long_sums.hpp"

#include <algorithm>

namespace traindiff::commands::parity {
namespace {

// A square has twice the noise of its root, as a share of itself.
constexpr double kOfSquares = 2;
constexpr double kLeastMagnification = 3;
// A sum that is further apart is outside itself.
constexpr double kMostUlps = 256;

bool magnifies(const JudgedStep& step, size_t state) {
  const Measure& own = step.measures[state];
  const Measure& gradient = step.measures[gradient_of(step.tracks[state].update.value())];
  return own.noise * gradient.norm > kLeastMagnification * gradient.noise * own.norm;
}

// Of parameters whose gradients were seen, and agree.
TrackNumbers judged_state(const JudgedStep& step) {
  TrackNumbers state = step.present({Role::kOptimizer});
  std::erase_if(state, [&](size_t i) {
    const std::optional<size_t> update = step.tracks[i].update;
    return !update || !(step.measures[i].norm > 0) ||
           step.rulings[gradient_of(*update)].grade != Grade::kWithin;
  });
  return state;
}

}  // namespace

double LongSums::noise_of(size_t track, const Measure& measure) const {
  const auto own = factors_.find(track);
  return std::max(passed_on_, own == factors_.end() ? 1 : own->second) * measure.noise;
}

double LongSums::factor() const {
  double largest = 1;
  for (const auto& [track, own] : factors_) largest = std::max(largest, own);
  return largest;
}

void LongSums::measure(const JudgedStep& step, const std::vector<double>& gradient_gaps) {
  for (const size_t i : judged_state(step)) {
    if (magnifies(step, i)) continue;
    const size_t update = step.tracks[i].update.value();
    const double gap = step.measures[i].residual / step.measures[i].norm;
    const double ulps = (gap - kOfSquares * gradient_gaps[update]) / step.tracks[i].epsilon;
    if (ulps <= kMostUlps) ulps_[update] = std::max(ulps_[update], ulps);
  }
}

bool LongSums::account_for(const JudgedStep& step, size_t state) {
  const TrackNumbers judged = judged_state(step);
  if (std::count(judged.begin(), judged.end(), state) == 0 || !magnifies(step, state)) return false;
  const size_t update = step.tracks[state].update.value();
  const double ulps = ulps_[update];
  if (!(step.measures[state].distance <= kNoiseMargin * ulps * step.measures[state].noise))
    return false;
  factors_[update] = ulps;
  for (const size_t i : judged) {
    if (step.tracks[i].update == update && magnifies(step, i)) factors_[i] = ulps;
  }
  return true;
}

void LongSums::learn(const JudgedStep& step) {
  for (const auto& [track, own] : factors_) {
    const Measure& update = step.measures[track];
    if (step.tracks[track].role == Role::kUpdate && update.noise > 0)
      passed_on_ = std::max(passed_on_, std::min(own, update.distance / update.noise));
  }
}

}  // namespace traindiff::commands::parity
