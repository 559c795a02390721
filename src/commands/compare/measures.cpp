#include "commands/compare/measures.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace traindiff::parity {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// PyTorch's running variance is unbiased and Flax's biased, so one may be larger than the other by
// up to 1 / (n - 1) of itself. Twice that allows for a smaller last batch.
double distance_beyond_bias(const Values& a, const Values& b, int64_t samples) {
  const double share = 2 / static_cast<double>(samples - 1);
  const auto beyond = [&](const Values& larger, const Values& smaller) {
    double squares = 0;
    for (size_t i = 0; i < a.size(); ++i) {
      const double lead = larger[i] - smaller[i];
      squares += std::pow(lead - std::clamp(lead, 0.0, share * std::abs(smaller[i])), 2);
    }
    return std::sqrt(squares);
  };
  return std::min(beyond(a, b), beyond(b, a));
}

Measure gap_between(const Values& a, const Values& b, const Track& track, const Tolerance& fixed) {
  Measure gap{.is_present = true, .norm = norm(a)};
  if (a.size() != b.size()) {
    gap.distance = gap.plain_distance = gap.unmasked_distance = gap.residual = gap.norm;
    gap.within_fixed = false;
    return gap;
  }
  gap.is_lost = !std::isfinite(gap.norm) && !std::isfinite(norm(b));
  gap.distance = gap.plain_distance = distance(a, b);
  if (gap.norm > 0) gap.factor = dot(a, b) / gap.norm / gap.norm;
  const double rtol = fixed.rtol.value_or(0);
  const double atol = fixed.atol.value_or(0);
  double squares = 0;
  double unmasked_squares = 0;
  uint64_t agreeing = 0;
  uint64_t counted = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double apart = std::abs(a[i] - b[i]);
    const double rest = b[i] - gap.factor * a[i];
    squares += rest * rest;
    gap.within_fixed &= a[i] == b[i] || apart <= atol + rtol * std::abs(b[i]);
    unmasked_squares += a[i] != 0 && b[i] != 0 ? apart * apart : 0;
    counted += a[i] != 0 ? 1 : 0;
    agreeing += a[i] != 0 && apart <= 1e-5 * std::abs(a[i]) ? 1 : 0;
  }
  gap.residual = std::sqrt(squares);
  gap.unmasked_distance = std::sqrt(unmasked_squares);
  gap.agreeing =
      static_cast<double>(agreeing) / static_cast<double>(std::max<uint64_t>(counted, 1));
  if (track.variance_samples > 1 && std::isfinite(gap.distance)) {
    gap.distance = distance_beyond_bias(a, b, track.variance_samples);
    gap.within_fixed |= gap.distance <= atol + rtol * gap.norm;
  }
  return gap;
}

// The state at exit follows the last step of each run, which is only the same if their lengths are.
int64_t last_frame(const FullRun& a, const FullRun& b) {
  return a.steps() == b.steps() ? a.steps() + 1 : std::min(a.steps(), b.steps());
}

// What `rerun` adds to `base`. A rerun that lacks the tensor, or has lost its values, is infinitely
// far.
Values change_in(const FullRun& rerun, Side side, const Track& track, int64_t frame,
                 const Values& base) {
  std::optional<Values> values = read_track(rerun, side, track, frame);
  if (!values || values->size() != base.size()) return Values(base.size(), kInfinity);
  return minus(std::move(*values), base);
}

double finite_or_infinity(double value) { return std::isnan(value) ? kInfinity : value; }

template <typename Visit>
void for_each_present(Measures& measures, const std::vector<Track>& tracks, const Visit& visit) {
  for (size_t frame = 1; frame < measures.frames.size(); ++frame) {
    for (size_t i = 0; i < tracks.size(); ++i) {
      Measure& measure = measures.frames[frame][i];
      if (measure.is_present) visit(static_cast<int64_t>(frame), tracks[i], measure);
    }
  }
}

}  // namespace

Measures measure_gaps(const FullRun& a, const FullRun& b, const std::vector<Track>& tracks,
                      const Tolerance& fixed, std::optional<int64_t> last) {
  Measures measures{.steps = std::min(a.steps(), b.steps())};
  for (int64_t frame = 0; frame <= last.value_or(last_frame(a, b)); ++frame) {
    std::vector<Measure>& row = measures.frames.emplace_back(tracks.size());
    for (size_t i = 0; i < tracks.size(); ++i) {
      if (tracks[i].role == Role::kOptimizer && (frame == 0 || frame > measures.steps)) continue;
      const std::optional<Values> of_a = read_track(a, Side::kA, tracks[i], frame);
      const std::optional<Values> of_b =
          of_a ? read_track(b, Side::kB, tracks[i], frame) : std::nullopt;
      if (of_b) row[i] = gap_between(*of_a, *of_b, tracks[i], fixed);
      // Masked scores may be infinite on both sides by design.
      if (row[i].is_lost && is_of_layer(tracks[i].role)) row[i] = {};
    }
  }
  return measures;
}

void add_noise(Measures& measures, const std::vector<Track>& tracks, Side side, const FullRun& base,
               const FullRun& rerun) {
  for_each_present(measures, tracks, [&](int64_t frame, const Track& track, Measure& measure) {
    const Values values = read_track(base, side, track, frame).value();
    if (!std::isfinite(norm(values))) return;  // One side's NaN is a difference, not noise.
    measure.noise = std::max(
        measure.noise, finite_or_infinity(norm(change_in(rerun, side, track, frame, values))));
  });
}

void add_flips(Measures& measures, const std::vector<Track>& tracks, const FullRun& a,
               const FullRun& b, const FullRun& up, const FullRun& down) {
  const size_t level = measures.flip_levels++;
  for_each_present(measures, tracks, [&](int64_t frame, const Track& track, Measure& measure) {
    const Values values = read_track(a, Side::kA, track, frame).value();
    Values sum = change_in(up, Side::kA, track, frame, values);
    const Values mirrored = change_in(down, Side::kA, track, frame, values);
    std::transform(sum.begin(), sum.end(), mirrored.begin(), sum.begin(), std::plus());
    Measure::Flips& flips = measure.flips.at(level);
    flips.size = std::isfinite(norm(sum)) ? norm(sum) : 0;
    if (frame == 1 && flips.size > 0 && !is_of_layer(track.role)) {
      const Values other = read_track(b, Side::kB, track, frame).value();
      if (other.size() == values.size()) flips.along = dot(sum, minus(other, values));
    }
  });
}

}  // namespace traindiff::parity
