#include "commands/compare/judge.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"
#include "commands/compare/allowances/biased_rounding.hpp"
#include "commands/compare/allowances/flips.hpp"
#include "commands/compare/allowances/gradient_factor.hpp"
#include "commands/compare/allowances/inherited_noise.hpp"
#include "commands/compare/allowances/layer_edges.hpp"
#include "commands/compare/allowances/long_sums.hpp"
#include "commands/compare/allowances/magnifying_state.hpp"
#include "commands/compare/allowances/optimizer_units.hpp"
#include "commands/compare/allowances/rounded_coefficients.hpp"
#include "commands/compare/allowances/scaled_loss.hpp"
#include "commands/compare/allowances/zero_gradient.hpp"

namespace traindiff::commands::parity {
namespace {

// Noise of this share of the typical gradient leaves nothing to compare.
constexpr double kSwamping = 0.1;
// Of a ULP of the weights, or of the gap in a gradient: what an update's noise gets of it.
constexpr double kPassedOn = 0.25;

class Judge {
 public:
  Judge(const std::vector<Track>& tracks, const Measures& measures, bool fixed)
      : tracks_(tracks),
        measures_(measures),
        fixed_(fixed),
        gradient_gaps_(tracks.size()),
        flips_(measures.flip_levels),
        magnifying_(measures.flip_levels) {}

  Judgement run() && {
    for (frame_ = 0; frame_ < std::ssize(measures_.frames); ++frame_) {
      result_.frames.emplace_back(tracks_.size());
      if (frame_ == 0 || frame_ > measures_.steps) {
        judge_resting_state();
      } else {
        judge_step();
      }
    }
    result_.magnification = std::max(magnifying_.factor(), long_sums_.factor());
    result_.bias = biased_.factor();
    return std::move(result_);
  }

 private:
  JudgedStep step() { return {tracks_, measures_.frames[frame_], result_.frames[frame_]}; }
  const Measure& measure(size_t track) const { return measures_.frames[frame_][track]; }
  Ruling& ruling(size_t track) { return result_.frames[frame_][track]; }
  TrackNumbers present(std::initializer_list<Role> roles) { return step().present(roles); }
  TrackNumbers outside(std::initializer_list<Role> roles) { return step().outside(present(roles)); }
  bool is_open() const { return !result_.first_outside && !result_.swamped_from; }
  double bias_of(size_t track) const { return biased_.factor_of(track, tracks_[track]); }
  double measured_noise(size_t track) const {
    return std::max({flips_.noise_of(measure(track)), long_sums_.noise_of(track, measure(track)),
                     bias_of(track) * measure(track).noise});
  }

  // At least one ULP of each value.
  double noise_of(size_t track, double magnification = 1) const {
    return std::max(
        magnification * measured_noise(track),
        (bias_of(track) * tracks_[track].epsilon + coefficients_.drift()) * measure(track).norm);
  }

  double noise_of_state(size_t track) const {
    const double magnification = tracks_[track].role == Role::kOptimizer ? magnifying_.factor() : 1;
    return inherited_.factor() * noise_of(track, magnification) +
           RoundedCoefficients::least_noise(tracks_[track], measure(track));
  }

  void rule(size_t track, double distance, double noise) {
    const bool is_within = fixed_ ? measure(track).within_fixed : distance <= kNoiseMargin * noise;
    ruling(track) = {is_within || measure(track).is_lost ? Grade::kWithin : Grade::kOutside,
                     distance, noise};
  }

  // At step 0 the weights must be the same; at exit, as near as after the last step.
  void judge_resting_state() {
    for (const size_t i : present({Role::kWeights, Role::kBuffer})) {
      if (frame_ == 0 && tracks_[i].link.matched_by == compare::MatchedBy::kTie) continue;
      const double before = frame_ == 0 ? 0 : measures_.frames[frame_ - 1][i].distance;
      rule(i, measure(i).distance, std::max(noise_of(i), before));
    }
    note_first(outside({Role::kWeights, Role::kBuffer}));
  }

  void judge_forward() {
    for (const size_t i : present({Role::kLayerInput, Role::kLayerOutput, Role::kLoss}))
      rule(i, measure(i).distance, inherited_.factor() * noise_of(i));
  }

  void judge_step() {
    judge_forward();
    const Role backward = present({Role::kGradient}).empty() ? Role::kUpdate : Role::kGradient;
    gradient_factor_ = fixed_ ? std::nullopt : GradientFactor::of(step());
    if (gradient_factor_) result_.gradient_factors[frame_] = gradient_factor_->value;
    judge_backward_and_update();
    if (is_open() && !fixed_) {
      allow_for_bias();
      allow_for_magnification();
      allow_for_flips(backward);
      allow_for_small_gradients();
    }
    judge_rest();
    judge_gradient_factor();
    if (const auto factor = fixed_ ? std::nullopt : ScaledLoss::excuse(step()))
      result_.loss_factors[frame_] = *factor;
    LayerEdges::excuse(step());
    weigh_evidence();
    find_first_outside(backward);
    if (is_open()) note_swamping(present({backward}));
    if (!is_open()) return;
    inherited_.learn(step(), present({backward}));
    coefficients_.learn(step());
    long_sums_.learn(step());
  }

  void judge_backward_and_update() {
    const ZeroGradient zero(step());
    for (const size_t i : present({Role::kGradient})) {
      rule(i,
           gradient_factor_ ? gradient_factor_->distance_beyond(measure(i)) : measure(i).distance,
           inherited_.factor() * std::max(noise_of(i), zero.least_noise(tracks_[i])));
    }
    for (const size_t i : present({Role::kUpdate})) {
      // A fixed tolerance is one for the weights.
      const size_t judged = fixed_ ? weights_of(i) : i;
      rule(judged, measure(judged).distance, noise_of_update(i));
    }
    if (frame_ == 1 && !fixed_) judge_size_of_updates();
  }

  // The weights' own rounding is in every update. Only the rest grows with the gradient's gap.
  double noise_of_update(size_t update) {
    const double stored = kPassedOn * tracks_[update].epsilon * measure(weights_of(update)).norm;
    const double own =
        std::max({magnifying_.factor() * measured_noise(update),
                  RoundedCoefficients::least_noise(tracks_[update], measure(update)), stored});
    const double inherited =
        (inherited_.factor() - 1) * std::max(0.0, measured_noise(update) - stored / kPassedOn);
    const Measure& gradient = measure(gradient_of(update));
    if (!gradient.is_present) return own + inherited;
    const Ruling& of_gradient = ruling(gradient_of(update));
    if (of_gradient.grade == Grade::kWithin && gradient.norm > 0)
      gradient_gaps_[update] =
          std::max(gradient_gaps_[update], std::min(1.0, of_gradient.distance / gradient.norm));
    return own + inherited + kPassedOn * gradient_gaps_[update] * measure(update).norm;
  }

  // In low precision, Adam's update flips its sign wherever the gradient is near zero. That makes
  // for a wide tolerance, but leaves the size of the update as it was.
  void judge_size_of_updates() {
    TrackNumbers updates = present({Role::kUpdate});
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

  void allow_for_bias() {
    if (!biased_.account_for(step())) return;
    judge_forward();
    judge_backward_and_update();
  }

  void allow_for_magnification() {
    long_sums_.measure(step(), gradient_gaps_);
    TrackNumbers beyond = present({Role::kOptimizer});
    std::erase_if(
        beyond, [&](size_t i) { return measure(i).distance <= kNoiseMargin * noise_of_state(i); });
    bool is_raised = false;
    for (const size_t i : beyond)
      is_raised |= long_sums_.account_for(step(), i) ||
                   magnifying_.account_for(step(), i, measured_noise(i));
    if (is_raised) judge_backward_and_update();
  }

  static bool is_scaled(const Measure& loss) {
    return loss.relative() > 2 * kGross && is_whole_ratio(loss.factor);
  }

  void allow_for_flips(Role backward) {
    const TrackNumbers suspects = outside({backward});
    const TrackNumbers losses = outside({Role::kLoss});
    const bool has_loss = !losses.empty() && !is_scaled(measure(losses.front()));
    if (suspects.empty() || has_loss || !flips_.account_for(step(), suspects, frame_ == 1)) return;
    result_.flip_steps.push_back(frame_);
    judge_backward_and_update();
    for (const size_t i : suspects) ruling(i).grade = Grade::kWithin;
  }

  void allow_for_small_gradients() {
    if (gradient_factor_ || !outside({Role::kGradient}).empty()) return;
    for (const size_t i : outside({Role::kUpdate})) {
      const std::optional<double> rest = measure(i).beyond_gradient;
      const double bound = kNoiseMargin * ruling(i).noise;
      // One that is outside though it is within that bound has the wrong size.
      if (!rest || !(*rest <= bound && ruling(i).distance > bound)) continue;
      rule(i, *rest, ruling(i).noise);
      result_.small_gradients_step = result_.small_gradients_step.value_or(frame_);
    }
  }

  void judge_rest() {
    double convention = 0;  // what the running variances may pass on to an evaluation
    for (const size_t i : present({Role::kBuffer, Role::kOptimizer})) {
      const Measure& own = measure(i);
      rule(i, own.distance, noise_of_state(i));
      if (ruling(i).grade == Grade::kWithin && own.plain_distance > own.distance) {
        convention += own.plain_distance / own.norm;
        if (own.plain_distance > kNoiseMargin * ruling(i).noise) ruling(i).grade = Grade::kExcused;
      }
      if (!fixed_ && tracks_[i].role == Role::kOptimizer && OptimizerUnits::excuse(step(), i))
        result_.optimizer_factors[i] = own.factor;
    }
    for (const size_t i : present({Role::kLogged})) {
      rule(i, measure(i).distance,
           inherited_.factor() * noise_of(i) + convention * measure(i).norm / kNoiseMargin);
    }
  }

  void judge_gradient_factor() {
    if (!gradient_factor_ || (outside({Role::kUpdate, Role::kWeights}).empty() &&
                              !gradient_factor_->reaches_second_moments(step())))
      return;
    for (const size_t i : present({Role::kGradient})) {
      if (measure(i).norm > 0) ruling(i) = {Grade::kOutside, measure(i).distance, ruling(i).noise};
    }
  }

  // Some layers' values count only where they lead to a difference in the loss or the gradients.
  void weigh_evidence() {
    TrackNumbers group = outside({Role::kLoss, Role::kGradient});
    const bool leads_on = !group.empty();
    for (const size_t i : outside({Role::kLayerInput, Role::kLayerOutput})) group.push_back(i);
    group = clearest(std::move(group));
    for (const size_t i : present({Role::kLayerInput, Role::kLayerOutput})) {
      const bool counts = leads_on && std::find(group.begin(), group.end(), i) != group.end();
      if (tracks_[i].is_evidence && ruling(i).grade != Grade::kWithin && !counts)
        ruling(i).grade = Grade::kUnjudged;
    }
  }

  // In the order in which a step computes.
  void find_first_outside(Role backward) {
    note_first(outside({Role::kLayerInput, Role::kLayerOutput, Role::kLoss}));
    const TrackNumbers updates = outside({Role::kUpdate, Role::kWeights});
    if (!is_open()) return;
    TrackNumbers latest_first = outside({backward});
    if (backward == Role::kGradient) std::reverse(latest_first.begin(), latest_first.end());
    note_first(clearest(latest_first));
    result_.may_be_flip = !fixed_ && !is_open();
    result_.may_be_magnified =
        !fixed_ && is_open() && backward == Role::kGradient && !outside({Role::kOptimizer}).empty();
    for (const TrackNumbers& group :
         {updates, outside({Role::kBuffer}), outside({Role::kOptimizer}), outside({Role::kLogged})})
      note_first(clearest(group));
  }

  // Those that are not just a faint echo of another.
  TrackNumbers clearest(TrackNumbers group) {
    constexpr double kClearRatio = 1e4;
    constexpr double kEcho = 0.01;
    double largest = 0;
    for (const size_t i : group)
      largest = std::max(largest, std::min(ruling(i).ratio(), kClearRatio));
    std::erase_if(group, [&](size_t i) { return ruling(i).ratio() < kEcho * largest; });
    return group;
  }

  void note_first(const TrackNumbers& group) {
    if (is_open() && !group.empty()) result_.first_outside = {frame_, group.front()};
  }

  void note_swamping(const TrackNumbers& backward) {
    std::vector<double> shares;
    for (const size_t i : backward) {
      if (measure(i).norm > 0) shares.push_back(ruling(i).noise / measure(i).norm);
    }
    const TrackNumbers state =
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

  const std::vector<Track>& tracks_;
  const Measures& measures_;
  bool fixed_;
  std::vector<double> gradient_gaps_;  // by update: the largest share by which its gradient was off
  int64_t frame_ = 0;
  BiasedRounding biased_;
  Flips flips_;
  InheritedNoise inherited_;
  RoundedCoefficients coefficients_;
  MagnifyingState magnifying_;
  LongSums long_sums_;
  std::optional<GradientFactor> gradient_factor_;  // of the current step
  Judgement result_;
};

}  // namespace

Judgement judge(const std::vector<Track>& tracks, const Measures& measures, bool fixed) {
  return Judge(tracks, measures, fixed).run();
}

}  // namespace traindiff::commands::parity
