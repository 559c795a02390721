#include "commands/compare/judge.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>

namespace traindiff::parity {
namespace {

// A decay such as 0.999, rounded to float32, moves 1 - decay by up to 250 ULP; Adam's bias
// correction passes half of that on to the update. It is the same in every rerun, so not noise.
constexpr double kCoefficientUlps = 32;
// Noise of this share of the typical gradient leaves nothing to compare.
constexpr double kSwamping = 0.1;
constexpr double kMostInherited = 100;
constexpr double kFlipMargin = 3;
constexpr double kMostMagnified = 4;
// Above this share, a layer's values are not the same values slightly changed.
constexpr double kGross = 1e-3;

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

class Judge {
 public:
  Judge(const std::vector<Track>& tracks, const Measures& measures, bool fixed)
      : tracks_(tracks), measures_(measures), fixed_(fixed), gradient_gaps_(tracks.size()) {
    for (size_t i = 0; i < tracks.size(); ++i) {
      if (tracks[i].role == Role::kWeights) weights_of_[tracks[i].name] = i;
    }
  }

  Judgement run() && {
    for (frame_ = 0; frame_ < static_cast<int64_t>(measures_.frames.size()); ++frame_) {
      result_.frames.emplace_back(tracks_.size());
      judge_frame();
    }
    return std::move(result_);
  }

 private:
  const Measure& measure(size_t track) const { return measures_.frames[frame_][track]; }
  Ruling& ruling(size_t track) { return result_.frames[frame_][track]; }
  bool is_open() const { return !result_.first_outside && !result_.swamped_from; }

  std::vector<size_t> present(std::initializer_list<Role> roles) const {
    std::vector<size_t> found;
    for (size_t i = 0; i < tracks_.size(); ++i) {
      if (measure(i).is_present &&
          std::find(roles.begin(), roles.end(), tracks_[i].role) != roles.end()) {
        found.push_back(i);
      }
    }
    return found;
  }

  std::vector<size_t> outside(const std::vector<size_t>& among) {
    std::vector<size_t> found;
    std::copy_if(among.begin(), among.end(), std::back_inserter(found),
                 [&](size_t i) { return ruling(i).grade == Grade::kOutside; });
    return found;
  }

  double measured_noise(size_t track) const {
    double noise = measure(track).noise;
    for (size_t level = 0; level < flip_level_; ++level)
      noise = std::max(noise, measure(track).flips.at(level).size);
    return noise;
  }

  // One ULP of each value, and the part of the last steps' drift that all updates had in common.
  double rounding(size_t track) const {
    return (tracks_[track].epsilon + drift_) * measure(track).norm;
  }

  double coefficient_error(size_t track) const {
    return kCoefficientUlps * std::max(tracks_[track].epsilon, 0x1p-23) * measure(track).norm;
  }

  void rule(size_t track, double distance, double noise) {
    const bool is_within = fixed_ ? measure(track).within_fixed : distance <= kNoiseMargin * noise;
    ruling(track) = {is_within || measure(track).is_lost ? Grade::kWithin : Grade::kOutside,
                     distance, noise};
  }

  void judge_frame() {
    if (frame_ == 0 || frame_ > measures_.steps) {
      judge_resting_state();
      return note_first(outside(present({Role::kWeights, Role::kBuffer})));
    }
    const std::vector<size_t> forward =
        present({Role::kLayerInput, Role::kLayerOutput, Role::kLoss});
    for (const size_t i : forward)
      rule(i, measure(i).distance, inherited_ * std::max(measured_noise(i), rounding(i)));
    const std::vector<size_t> gradients = present({Role::kGradient});
    const std::vector<size_t> backward = gradients.empty() ? present({Role::kUpdate}) : gradients;
    find_gradient_factor(gradients);
    judge_backward_and_update();
    if (is_open() && !fixed_ && find_magnification(gradients)) judge_backward_and_update();
    if (is_open() && !fixed_ && !outside(backward).empty() &&
        outside(present({Role::kLoss})).empty()) {
      allow_for_flips(backward);
    }
    judge_rest();
    excuse_layers();

    note_first(outside(forward));
    const std::vector<size_t> updates = outside(present({Role::kUpdate, Role::kWeights}));
    if (!updates.empty() && result_.gradient_factors.contains(frame_)) {
      for (const size_t i : gradients) {
        if (measure(i).norm > 0)
          ruling(i) = {Grade::kOutside, measure(i).distance, ruling(i).noise};
      }
    }
    const bool was_open = is_open();
    std::vector<size_t> latest_first = outside(backward);
    if (!gradients.empty()) std::reverse(latest_first.begin(), latest_first.end());
    note_first(clearest(latest_first));
    if (was_open && !is_open()) result_.may_be_flip = !fixed_;
    if (is_open() && !fixed_) {
      const std::vector<size_t> state = outside(present({Role::kOptimizer}));
      result_.may_be_magnified = !state.empty() && !gradients.empty();
    }
    for (const std::vector<size_t>& group :
         {updates, outside(present({Role::kBuffer})), outside(present({Role::kOptimizer})),
          outside(present({Role::kLogged}))}) {
      note_first(clearest(group));
    }
    note_swamping(backward);
    carry_over(backward);
  }

  // At step 0 the weights must be the same; at exit, as near as after the last step.
  void judge_resting_state() {
    for (const size_t i : present({Role::kWeights, Role::kBuffer})) {
      const double before = frame_ == 0 ? 0 : measures_.frames[frame_ - 1][i].distance;
      rule(i, measure(i).distance, std::max({measured_noise(i), rounding(i), before}));
    }
  }

  // Clipping, a loss scale or accumulation may come before the gradient is seen on one side only.
  void find_gradient_factor(const std::vector<size_t>& gradients) {
    double squares = 0;
    double product = 0;
    for (const size_t i : gradients) {
      squares += std::pow(measure(i).norm, 2);
      product += std::pow(measure(i).norm, 2) * measure(i).factor;
    }
    const double factor = product / squares;
    double rest = 0;
    for (const size_t i : gradients) rest += std::pow(scaled_distance(i, factor), 2);
    if (!fixed_ && std::abs(factor - 1) > kGross &&
        std::sqrt(rest / squares) < 0.02 * std::min(1.0, std::abs(factor - 1))) {
      result_.gradient_factors[frame_] = factor;
    }
  }

  double scaled_distance(size_t track, double factor) const {
    const Measure& own = measure(track);
    return std::hypot(own.norm * (own.factor - factor), own.residual) / std::abs(factor);
  }

  void judge_backward_and_update() {
    const std::vector<size_t> gradients = present({Role::kGradient});
    // A gradient whose true value is zero is the rounding of a sum of terms of the usual size.
    std::vector<double> sizes;
    sizes.reserve(gradients.size());
    for (const size_t i : gradients) sizes.push_back(measure(i).norm / root_of_count(i));
    const double usual = median(sizes);
    const auto factor = result_.gradient_factors.find(frame_);
    std::map<std::string, size_t> gradient_of;
    for (const size_t i : gradients) {
      const double noise =
          std::max({measured_noise(i), rounding(i), tracks_[i].epsilon * usual * root_of_count(i)});
      const bool is_scaled = factor != result_.gradient_factors.end();
      rule(i, is_scaled ? scaled_distance(i, factor->second) : measure(i).distance,
           inherited_ * noise);
      gradient_of[tracks_[i].name] = i;
    }
    for (const size_t i : present({fixed_ ? Role::kWeights : Role::kUpdate})) {
      // The weights' own rounding is in every update. Only the rest grows with the gradient's gap.
      const double stored = tracks_[i].epsilon * measure(weights_of_.at(tracks_[i].name)).norm / 4;
      const double noise =
          std::max({result_.magnification * measured_noise(i), coefficient_error(i), stored});
      double passed_on = (inherited_ - 1) * std::max(0.0, measured_noise(i) - 4 * stored);
      if (const auto gradient = gradient_of.find(tracks_[i].name); gradient != gradient_of.end()) {
        const Ruling& own = ruling(gradient->second);
        const double size = measure(gradient->second).norm;
        if (own.grade == Grade::kWithin && size > 0) {
          gradient_gaps_[i] = std::max(gradient_gaps_[i], std::min(1.0, own.distance / size));
        }
        passed_on += gradient_gaps_[i] * measure(i).norm / 4;
      }
      rule(i, measure(i).distance, noise + passed_on);
    }
    if (frame_ == 1 && !fixed_) judge_size_of_updates();
  }

  // In low precision, Adam's update flips its sign wherever the gradient is near zero. That makes
  // for a wide tolerance, but leaves the size of the update as it was.
  void judge_size_of_updates() {
    std::vector<size_t> updates = present({Role::kUpdate});
    std::erase_if(updates, [&](size_t i) { return !(measure(i).norm > 0); });
    const auto growth = [&](size_t i) {
      return std::abs(std::hypot(measure(i).factor, measure(i).residual / measure(i).norm) - 1);
    };
    std::vector<double> growths;
    std::vector<double> noises;
    for (const size_t i : updates) {
      growths.push_back(growth(i));
      noises.push_back(ruling(i).noise / measure(i).norm);
    }
    result_.first_update_tolerance = kNoiseMargin * median(noises);
    const double bound = std::max(kSwamping, median(noises));
    if (!(median(growths) > bound)) return;
    for (const size_t i : updates) {
      if (growth(i) > bound) ruling(i).grade = Grade::kOutside;
    }
  }

  double root_of_count(size_t track) const {
    return std::sqrt(
        static_cast<double>(std::max<uint64_t>(element_count(tracks_[track].shape), 1)));
  }

  // A flip is believed only where mirrored reruns of A jump as far. In the first step, where the
  // sides are a rounding apart, they must also jump the same way.
  void allow_for_flips(const std::vector<size_t>& backward) {
    const std::vector<size_t> suspects = outside(backward);
    for (size_t level = flip_level_; level < measures_.flip_levels; ++level) {
      std::vector<double> alignments;
      bool is_large_enough = true;
      for (const size_t i : suspects) {
        const Measure::Flips& flips = measure(i).flips.at(level);
        is_large_enough &=
            ruling(i).distance <= kFlipMargin * flips.size + kNoiseMargin * ruling(i).noise;
        alignments.push_back(flips.along / std::pow(measure(i).distance, 2));
      }
      if (!is_large_enough || (frame_ == 1 && median(alignments) < 1 / kFlipMargin)) continue;
      flip_level_ = level + 1;
      result_.flip_steps.push_back(frame_);
      judge_backward_and_update();
      for (const size_t i : outside(suspects)) ruling(i).grade = Grade::kWithin;
      return;
    }
  }

  double noise_of_state(size_t track) const {
    const double magnified = tracks_[track].role == Role::kOptimizer ? result_.magnification : 1;
    return inherited_ * std::max(magnified * measured_noise(track), rounding(track)) +
           coefficient_error(track);
  }

  // How far a state is rounded in the mirrored reruns that made no gradient jump.
  double mirrored_rounding(size_t track, const std::vector<size_t>& gradients) {
    double size = 0;
    for (size_t level = 0; level < measures_.flip_levels; ++level) {
      const auto jumps = [&](size_t i) {
        return measure(i).flips.at(level).size > kNoiseMargin * ruling(i).noise;
      };
      if (gradients.empty() || std::any_of(gradients.begin(), gradients.end(), jumps)) break;
      size = std::max(size, measure(track).flips.at(level).size);
    }
    return size;
  }

  // A long sum rounds its small terms alike after a move of one ULP, so those reruns miss most of
  // its rounding. That matters where state magnifies it, as an inverse root does.
  bool find_magnification(const std::vector<size_t>& gradients) {
    const double before = result_.magnification;
    for (const size_t i : present({Role::kOptimizer})) {
      const double distance = measure(i).distance;
      const double size =
          std::min(mirrored_rounding(i, gradients), kMostMagnified * measured_noise(i));
      if (distance > kNoiseMargin * noise_of_state(i) && distance <= kNoiseMargin * size)
        result_.magnification = std::max(result_.magnification, size / measured_noise(i));
    }
    return result_.magnification > before;
  }

  void judge_rest() {
    double convention = 0;
    for (const size_t i : present({Role::kBuffer, Role::kOptimizer})) {
      const Measure& own = measure(i);
      const double noise = noise_of_state(i);
      rule(i, own.distance, noise);
      if (ruling(i).grade == Grade::kWithin && own.plain_distance > own.distance) {
        convention += own.plain_distance / own.norm;
        if (own.plain_distance > kNoiseMargin * noise) ruling(i).grade = Grade::kExcused;
      }
      // Optimizers keep the same thing in other units; the updates show whether it comes to the
      // same.
      if (!fixed_ && tracks_[i].role == Role::kOptimizer && ruling(i).grade == Grade::kOutside &&
          element_count(tracks_[i].shape) > 0 && std::abs(own.factor - 1) > kGross &&
          own.residual <= kNoiseMargin * noise * std::abs(own.factor)) {
        ruling(i) = {Grade::kExcused, own.residual / std::abs(own.factor), noise};
        result_.optimizer_factors[i] = own.factor;
      }
    }
    for (const size_t i : present({Role::kLogged})) {
      const double noise = inherited_ * std::max(measured_noise(i), rounding(i));
      rule(i, measure(i).distance, noise + convention * measure(i).norm / kNoiseMargin);
    }
  }

  // Two sound ports may differ at a layer's edge, as in where they scale or mask. That shows in a
  // large difference which never reaches the loss or the gradients, or heals in a later layer.
  void excuse_layers() {
    const std::vector<size_t> layers = present({Role::kLayerInput, Role::kLayerOutput});
    double reached = 0;
    for (const size_t i : outside(present({Role::kLoss, Role::kGradient, Role::kUpdate}))) {
      reached = std::max(reached, std::isnan(measure(i).relative()) ? 1 : measure(i).relative());
    }
    bool later_agrees = false;
    for (size_t k = layers.size(); k-- > 0;) {
      const size_t i = layers[k];
      const double gap = measure(i).relative();
      const bool own_output_agrees =
          tracks_[i].role == Role::kLayerInput && k + 1 < layers.size() &&
          tracks_[layers[k + 1]].name == tracks_[i].name &&
          ruling(layers[k + 1]).grade != Grade::kOutside && measure(layers[k + 1]).norm > 0;
      const bool is_masked = tracks_[i].role == Role::kLayerOutput &&
                             measure(i).unmasked_distance <= kNoiseMargin * ruling(i).noise;
      const bool is_partial = (later_agrees || is_masked) && measure(i).agreeing > 0.1;
      if (ruling(i).grade == Grade::kWithin) {
        later_agrees |= measure(i).norm > 0;
      } else if (gap > kGross && (gap > 100 * reached || own_output_agrees || is_partial)) {
        ruling(i).grade = Grade::kExcused;
      }
    }
  }

  // Those that are not just a faint echo of another.
  std::vector<size_t> clearest(std::vector<size_t> group) {
    double largest = 0;
    for (const size_t i : group) largest = std::max(largest, std::min(ruling(i).ratio(), 1e4));
    std::erase_if(group, [&](size_t i) { return ruling(i).ratio() < largest / 100; });
    return group;
  }

  void note_first(const std::vector<size_t>& group) {
    if (is_open() && !group.empty()) result_.first_outside = {frame_, group.front()};
  }

  void note_swamping(const std::vector<size_t>& backward) {
    if (!is_open()) return;
    std::vector<double> shares;
    for (const size_t i : backward) {
      if (measure(i).norm > 0) shares.push_back(ruling(i).noise / measure(i).norm);
    }
    const std::vector<size_t> state =
        present({Role::kLoss, Role::kGradient, Role::kWeights, Role::kBuffer, Role::kLogged});
    result_.is_lost =
        std::any_of(state.begin(), state.end(), [&](size_t i) { return measure(i).is_lost; });
    // A rerun that lacks a value says nothing of how far off it may be.
    const bool has_no_bound = std::any_of(state.begin(), state.end(), [&](size_t i) {
      return std::isinf(measure(i).noise) && measure(i).distance > 0;
    });
    if (result_.is_lost || has_no_bound || (!fixed_ && median(shares) > kSwamping))
      result_.swamped_from = frame_;
  }

  // Sides that are further apart than the reruns were will stay so, in proportion. So after the
  // first step, what counts is a jump in that proportion.
  void carry_over(const std::vector<size_t>& backward) {
    if (!is_open()) return;
    std::vector<double> ratios;
    for (const size_t i : backward) {
      if (measure(i).norm > 0) ratios.push_back(inherited_ * ruling(i).ratio());
    }
    inherited_ = std::clamp(median(ratios), 1.0, kMostInherited);
    std::vector<double> drifts;
    for (const size_t i : present({Role::kUpdate})) {
      if (measure(i).norm > 0) drifts.push_back(std::clamp(measure(i).factor - 1, -kGross, kGross));
    }
    drift_ = std::max(
        drift_, std::min(std::abs(median(drifts)), kCoefficientUlps * kNoiseMargin * 0x1p-23));
  }

  const std::vector<Track>& tracks_;
  const Measures& measures_;
  bool fixed_;
  std::map<std::string, size_t> weights_of_;
  std::vector<double>
      gradient_gaps_;  // by update: the largest relative gap that its gradient has had
  int64_t frame_ = 0;
  size_t flip_level_ = 0;
  double inherited_ = 1;
  double drift_ = 0;
  Judgement result_;
};

}  // namespace

Judgement judge(const std::vector<Track>& tracks, const Measures& measures, bool fixed) {
  return Judge(tracks, measures, fixed).run();
}

}  // namespace traindiff::parity
