#include "commands/compare/measures.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include "commands/compare/allowances/biased_rounding.hpp"
#include "commands/compare/allowances/small_gradients.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Measure gap_between(const compare::Values& a, const compare::Values& b, const Track& track,
                    const Tolerance& fixed) {
  Measure gap{.is_present = true, .norm = compare::norm(a)};
  if (a.size() != b.size()) {
    gap.distance = gap.plain_distance = gap.unmasked_distance = gap.residual = gap.norm;
    gap.within_fixed = false;
    return gap;
  }
  gap.is_lost = !std::isfinite(gap.norm) && !std::isfinite(compare::norm(b));
  gap.distance = gap.plain_distance = compare::distance(a, b);
  if (gap.norm > 0) gap.factor = compare::dot(a, b) / gap.norm / gap.norm;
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
  if (track.variance && std::isfinite(gap.distance)) {
    gap.distance = track.variance->distance_beyond(a, b);
    gap.within_fixed |= gap.distance <= atol + rtol * gap.norm;
  }
  return gap;
}

std::optional<double> beyond_gradient(const FullRun& a, const FullRun& b, const Track& gradient,
                                      int64_t frame, const compare::Values& update_a,
                                      const compare::Values& update_b) {
  const std::optional<compare::Values> of_a = read_track(a, Side::kA, gradient, frame);
  const std::optional<compare::Values> of_b = read_track(b, Side::kB, gradient, frame);
  if (!of_a || !of_b || of_a->size() != update_a.size() || of_b->size() != update_a.size() ||
      update_b.size() != update_a.size())
    return std::nullopt;
  return SmallGradients::distance_beyond(update_a, update_b, *of_a, *of_b);
}

// As frozen weights are, and most at exit.
bool is_unchanged(const FullRun& run, const Track& track, Side side, int64_t frame) {
  const std::vector<compare::Piece>& pieces = side == Side::kA ? track.link.a : track.link.b;
  return frame > 0 && track.role == Role::kWeights &&
         std::all_of(pieces.begin(), pieces.end(), [&](const compare::Piece& piece) {
           return run.digest(frame, Kind::kParameter, piece.name) ==
                  run.digest(frame - 1, Kind::kParameter, piece.name);
         });
}

// The state at exit follows the last step of each run, which is only the same if their lengths are.
int64_t last_frame(const FullRun& a, const FullRun& b) {
  return a.steps() == b.steps() ? a.steps() + 1 : std::min(a.steps(), b.steps());
}

// What `rerun` adds to `base`. A rerun that lacks the tensor, or has lost its values, is infinitely
// far.
compare::Values change_in(const FullRun& rerun, Side side, const Track& track, int64_t frame,
                          const compare::Values& base) {
  std::optional<compare::Values> values = read_track(rerun, side, track, frame);
  if (!values || values->size() != base.size()) return compare::Values(base.size(), kInfinity);
  return compare::minus(std::move(*values), base);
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

Measure measure_track(const FullRun& a, const FullRun& b, const Track& track, int64_t frame) {
  const std::optional<compare::Values> of_a = read_track(a, Side::kA, track, frame);
  const std::optional<compare::Values> of_b = read_track(b, Side::kB, track, frame);
  if (!of_a && !of_b) return {};
  const compare::Values zeros(of_a && of_b ? 0 : (of_a ? of_a : of_b)->size());
  Measure gap = gap_between(of_a ? *of_a : zeros, of_b ? *of_b : zeros, track, {});
  gap.is_one_sided = !of_a || !of_b;
  return gap;
}

Measures measure_gaps(const FullRun& a, const FullRun& b, const std::vector<Track>& tracks,
                      const Tolerance& fixed, std::optional<int64_t> last) {
  Measures measures{.steps = std::min(a.steps(), b.steps())};
  for (int64_t frame = 0; frame <= last.value_or(last_frame(a, b)); ++frame) {
    std::vector<Measure>& row = measures.frames.emplace_back(tracks.size());
    for (size_t i = 0; i < tracks.size(); ++i) {
      if (tracks[i].role == Role::kOptimizer && (frame == 0 || frame > measures.steps)) continue;
      if (is_unchanged(a, tracks[i], Side::kA, frame) &&
          is_unchanged(b, tracks[i], Side::kB, frame)) {
        row[i] = measures.frames[frame - 1][i];
        continue;
      }
      const std::optional<compare::Values> of_a = read_track(a, Side::kA, tracks[i], frame);
      const std::optional<compare::Values> of_b =
          of_a ? read_track(b, Side::kB, tracks[i], frame) : std::nullopt;
      if (of_b) row[i] = gap_between(*of_a, *of_b, tracks[i], fixed);
      if (of_b && tracks[i].role == Role::kUpdate && row[i].distance > 0)
        row[i].beyond_gradient = beyond_gradient(a, b, tracks[gradient_of(i)], frame, *of_a, *of_b);
      // Masked scores may be infinite on both sides by design.
      if (row[i].is_lost && is_of_layer(tracks[i].role)) row[i] = {};
    }
  }
  return measures;
}

void add_noise(Measures& measures, const std::vector<Track>& tracks, Side side, const FullRun& base,
               const FullRun& rerun) {
  for_each_present(measures, tracks, [&](int64_t frame, const Track& track, Measure& measure) {
    const compare::Values values = read_track(base, side, track, frame).value_or(compare::Values());
    if (values.empty() || !std::isfinite(compare::norm(values)))
      return;  // One side's NaN is a difference, not noise.
    measure.noise =
        std::max(measure.noise,
                 finite_or_infinity(compare::norm(change_in(rerun, side, track, frame, values))));
  });
}

void add_rounding(Measures& measures, const std::vector<Track>& tracks, Side side,
                  const FullRun& base, const FullRun& exact) {
  for_each_present(measures, tracks, [&](int64_t frame, const Track& track, Measure& measure) {
    if (frame > exact.steps() || track.role > Role::kGradient) return;
    const compare::Values values = read_track(base, side, track, frame).value_or(compare::Values());
    const double distance = compare::norm(change_in(exact, side, track, frame, values));
    if (BiasedRounding::may_be_rounding(distance, track, measure))
      measure.rounding = std::max(measure.rounding, distance);
  });
}

void add_flips(Measures& measures, const std::vector<Track>& tracks, const FullRun& a,
               const FullRun& b, const FullRun& up, const FullRun& down) {
  const size_t level = measures.flip_levels++;
  for_each_present(measures, tracks, [&](int64_t frame, const Track& track, Measure& measure) {
    const compare::Values values = read_track(a, Side::kA, track, frame).value();
    compare::Values sum = change_in(up, Side::kA, track, frame, values);
    const compare::Values mirrored = change_in(down, Side::kA, track, frame, values);
    std::transform(sum.begin(), sum.end(), mirrored.begin(), sum.begin(), std::plus());
    Measure::Flips& flips = measure.flips.at(level);
    flips.size = std::isfinite(compare::norm(sum)) ? compare::norm(sum) : 0;
    if (frame == 1 && flips.size > 0 && !is_of_layer(track.role)) {
      const compare::Values other = read_track(b, Side::kB, track, frame).value();
      if (other.size() == values.size())
        flips.along = compare::dot(sum, compare::minus(other, values));
    }
  });
}

}  // namespace traindiff::commands::parity
