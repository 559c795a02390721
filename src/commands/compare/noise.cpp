#include "commands/compare/noise.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"
#include "commands/compare/allowances/biased_rounding.hpp"
#include "commands/compare/precision.hpp"
#include "commands/compare/starts.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr int kUsualRerunsOfA = 3;
constexpr int kRerunsOfB = 2;
constexpr double kBeyondChance = 1000;
constexpr double kNearTheMargin = 4 * kNoiseMargin;
// No flip of a few units moves every gradient by this share.
constexpr double kBeyondFlips = 0.25;

// Whether an op of the forward pass has a corner, as far as its ops were seen.
bool may_have_corners(const FullRun& run) {
  static const std::vector<std::string> kCorners = {
      "relu", "max",  "min",  "abs",   "clamp",  "clip",   "hard",        "where", "sort", "topk",
      "l1",   "sign", "thre", "hinge", "margin", "select", "round",       "floor", "elu",  "median",
      "gt",   "lt",   "ge",   "le",    "shrink", "custom", "transformer", "rnn"};
  const std::vector<note::Op> ops = run.recording().notes<note::Op>();
  if (ops.empty() || run.recording().has<note::Compiled>()) return true;
  // An op on the data or on random numbers alone is given the same values in every run.
  const bool has_layers = run.recording().has<note::LayerValue>();
  std::set<std::string> computed;
  for (const note::Op& op : ops) {
    if (op.step != ops.front().step || op.rank != ops.front().rank) continue;
    if (has_layers && op.role != note::Op::Role::kValue &&
        std::none_of(op.inputs.begin(), op.inputs.end(),
                     [&](const std::string& id) { return computed.contains(id); }))
      continue;
    computed.insert(std::to_string(op.id));
    if (op.role != note::Op::Role::kForward || op.name.ends_with("softmax") || op.name == "gelu")
      continue;
    if (std::any_of(kCorners.begin(), kCorners.end(), [&](const std::string& corner) {
          return corner.size() == 2 && corner != "l1" ? op.name == corner
                                                      : op.name.find(corner) != std::string::npos;
        }))
      return true;
  }
  return false;
}

double median_gap(const Study& study, int64_t frame) {
  std::vector<double> gaps;
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    const Measure& measure = study.measure({frame, i});
    if (study.tracks.all[i].role == Role::kGradient && measure.norm > 0)
      gaps.push_back(measure.relative());
  }
  return median(gaps);
}

}  // namespace

Run NoiseMeter::rerun(const Study& study, Side side, double size, uint64_t seed) {
  const FullRun& base = side == Side::kA ? study.a : b_;
  const fs::path start = launcher_.scratch() / "jittered.values";
  write_jittered_start(start, base, study.coarsest_epsilon(), size, seed);
  const bool was_stopped = base.recording().manifest().outcome.stopped;
  Run run = launcher_.run(side, {.purpose = "to measure its rounding noise",
                                 .steps = was_stopped ? std::optional(base.steps()) : std::nullopt,
                                 .start = start});
  fs::remove(start);
  return run;
}

void NoiseMeter::add_reruns(Study& study, Side side, int count) {
  for (int i = 0; i < count; ++i) {
    const Run run = rerun(study, side, 1, ++seed_);
    add_noise(study.measures, study.tracks.all, side, side == Side::kA ? study.a : b_, *run);
    run->remove_values();
    study.rejudge();
    reruns_of_a_ += side == Side::kA ? 1 : 0;
    if (!study.judgement.first_outside) return;
  }
}

void NoiseMeter::add_mirrored_reruns(Study& study) {
  const double size = kFlipSizes.at(study.measures.flip_levels);
  const Run up = rerun(study, Side::kA, size, ++seed_);
  const Run down = rerun(study, Side::kA, -size, seed_);
  add_flips(study.measures, study.tracks.all, study.a, study.b, *up, *down);
  up->remove_values();
  down->remove_values();
  study.rejudge();
}

std::optional<Side> NoiseMeter::side_to_widen(int64_t step) const {
  for (const Side side : {Side::kB, Side::kA}) {
    if (steps_in_float64_.at(static_cast<size_t>(side)) < step) return side;
  }
  return std::nullopt;
}

// What step 1 shows mostly holds for the others, so they are only run once one of them differs.
void NoiseMeter::add_float64_run(Study& study, Side side) {
  const FullRun& base = side == Side::kA ? study.a : b_;
  const int64_t steps = study.judgement.first_outside->frame == 1 ? 1 : study.measures.steps;
  const Run exact = run_without_rounding(launcher_, side, base, steps);
  steps_in_float64_.at(static_cast<size_t>(side)) = exact ? steps : INT64_MAX;
  if (!exact) return;
  add_rounding(study.measures, study.tracks.all, side, base, *exact);
  exact->remove_values();
  study.rejudge();
}

bool NoiseMeter::add_sample(Study& study, bool looks_for_flips) {
  const std::optional<Position> first = study.judgement.first_outside;
  if (!first || first->frame == 0) return false;
  const double ratio = study.judgement.at(*first).ratio();
  if (std::isnan(ratio)) return false;
  const bool is_coarse = study.coarsest_epsilon() * kFlipSizes.back() > 0.01;
  const bool may_mirror = study.measures.flip_levels < kFlipSizes.size() && !is_coarse;
  const bool may_flip = looks_for_flips && study.judgement.may_be_flip && may_mirror &&
                        !study.judgement.gradient_factors.contains(first->frame) &&
                        median_gap(study, first->frame) < kBeyondFlips &&
                        may_have_corners(study.a) && !study.b.recording().has<note::Recomputed>();
  const bool may_be_rounding =
      study.judgement.may_be_magnified && may_mirror && has_b_ && ratio < kNearTheMargin;
  const std::optional<Side> to_widen = side_to_widen(first->frame);
  const bool may_be_biased = first->frame <= study.measures.steps &&
                             study.track(*first).role <= Role::kGradient &&
                             ratio <= BiasedRounding::kMostRatio && !is_coarse;
  if (reruns_of_a_ < kUsualRerunsOfA && (ratio < kBeyondChance || (may_flip && first->frame > 1))) {
    add_reruns(study, Side::kA, kUsualRerunsOfA - reruns_of_a_);
  } else if (may_be_rounding || (may_flip && (has_b_ || ratio > kNearTheMargin))) {
    add_mirrored_reruns(study);
  } else if (may_be_biased && !may_flip && to_widen) {
    add_float64_run(study, *to_widen);
  } else if (!has_b_ && ratio < kBeyondChance) {
    has_b_ = true;
    add_reruns(study, Side::kB, kRerunsOfB);
  } else if (reruns_of_a_ < 2 * kUsualRerunsOfA && ratio < kNearTheMargin) {
    add_reruns(study, Side::kA, 2 * kUsualRerunsOfA - reruns_of_a_);
  } else {
    return false;
  }
  return true;
}

void NoiseMeter::measure(Study& study, bool looks_for_flips) {
  if (study.is_fixed) return;
  if (reruns_of_a_ == 0) add_reruns(study, Side::kA, 1);
  while (add_sample(study, looks_for_flips)) {
  }
}

void NoiseMeter::measure_b(Study& study) {
  const std::optional<Position> first = study.judgement.first_outside;
  if (study.is_fixed || has_b_ || !first || first->frame == 0 ||
      std::isnan(study.judgement.at(*first).ratio()))
    return;
  has_b_ = true;
  add_reruns(study, Side::kB, kRerunsOfB);
  measure(study);
}

}  // namespace traindiff::commands::parity
