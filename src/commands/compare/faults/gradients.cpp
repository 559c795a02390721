#include "commands/compare/faults/gradients.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"
#include "commands/compare/faults/places.hpp"

namespace traindiff::commands::parity {
namespace {

// What is this much smaller than the first difference cannot be its cause.
constexpr double kFaint = 0.01;

}  // namespace

double distance_beyond(const Measure& gradient, double unit) {
  return std::hypot(gradient.norm * (gradient.factor - unit), gradient.residual) / std::abs(unit);
}

Ops own_edits(const Scene& scene) {
  return unlike(scene.b.with_role(note::Op::Role::kGradients),
                scene.a.with_role(note::Op::Role::kGradients));
}

double loss_scale(const Scene& scene) {
  const Ops edits = own_edits(scene);
  const TrackNumbers losses = scene.present({Role::kLoss});
  const bool unscales = std::any_of(edits.begin(), edits.end(), [](const Op* op) {
    return op->name.find("unscale") != std::string::npos;
  });
  const double factor = losses.empty() ? 1 : scene.measure(losses.front()).factor;
  return unscales && factor > 0 ? std::exp2(std::round(std::log2(factor))) : 1;
}

bool has_raw_gradients(const FullRun& run, int64_t step) {
  const std::vector<Declaration> all = run.tensors(step, Kind::kGradient);
  return !run.is_pytorch() || std::any_of(all.begin(), all.end(), [](const Declaration& each) {
    return each.name.find(kRawSuffix) != std::string::npos;
  });
}

Gradients::Gradients(const Scene& scene, const Regions& regions)
    : scene_(scene), regions_(regions) {
  const Study& study = scene.study;
  const bool has_raw =
      has_raw_gradients(study.a, scene.step) && has_raw_gradients(study.b, scene.step);
  std::vector<double> noises;
  double largest_gap = 0;
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    const Track& track = scene.track(i);
    if (track.role != Role::kGradient) continue;
    const Measure raw = measure_track(
        study.a, study.b, has_raw ? raw_gradient_of(track, study.a, study.b) : track, scene.step);
    if (raw.is_present && (!raw.is_one_sided || scene.is_update_off(i))) raw_[i] = raw;
    if (!(scene.measure(i).norm > 0)) continue;
    noises.push_back(scene.ruling(i).noise / scene.measure(i).norm);
    if (scene.ruling(i).grade == Grade::kOutside)
      largest_gap = std::max(largest_gap, std::min(scene.measure(i).relative(), 0.1));
  }
  tolerance_ = std::max(2 * kNoiseMargin * median(noises), kFaint * largest_gap);
  if (study.is_fixed) tolerance_ = std::max(tolerance_, study.tolerance.rtol.value_or(0));
  for (const size_t i : regions.anchors()) {
    if (regions.gradient(i).is_present && regions.gradient(i).norm > 0) anchors_.push_back(i);
  }
}

bool Gradients::is_off(const Measure& gradient, double unit) const {
  return !(distance_beyond(gradient, unit) <= tolerance_ * gradient.norm);
}

std::optional<double> Gradients::raw_unit() const {
  std::vector<double> factors;
  for (const auto& [i, raw] : raw_) {
    // Any one or two numbers are a multiple of some others.
    const bool is_telling = element_count(scene_.track(i).shape) > 2 || raw_.size() < 3;
    if (is_telling && raw.norm > 0 && !is_off(raw, raw.factor) &&
        !scene_.grafted.contains({Role::kRawGradient, scene_.track(i).name}))
      factors.push_back(raw.factor);
  }
  // A fault of the backward pass leaves those of the last layers as they should be.
  const bool has_one = std::any_of(factors.begin(), factors.end(),
                                   [&](double x) { return std::abs(x - 1) <= tolerance_; });
  return factors.empty() ? std::nullopt : std::optional(has_one ? 1 : factors.back());
}

std::optional<double> Gradients::layer_unit() const {
  if (anchors_.empty()) return std::nullopt;
  const Measure& last = regions_.gradient(anchors_.back());
  return is_off(last, last.factor) ? std::nullopt : std::optional(last.factor);
}

TrackNumbers Gradients::raw_off(double unit) const {
  TrackNumbers found;
  for (const auto& [i, raw] : raw_) {
    if (is_off(raw, unit) && !(distance_beyond(raw, unit) <= kNoiseMargin * scene_.ruling(i).noise))
      found.push_back(i);
  }
  return found;
}

}  // namespace traindiff::commands::parity
