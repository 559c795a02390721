// Each allowance of `compare` excuses the case that it is for, and still catches a bug beside it.
#include "commands/compare/judge.hpp"

#include <cmath>

#include "catch.hpp"
#include "commands/compare/allowances/small_gradients.hpp"
#include "launch/settings/frameworks.hpp"

using namespace traindiff;
using namespace traindiff::commands::parity;

namespace {

constexpr double kEpsilon = 0x1p-23;
constexpr double kNoise = 1e-5;  // as a share of each value
constexpr int kParameters = 3;
constexpr int kSteps = 3;

// The measures of a sound pair with two layers, three parameters and their optimizer's state.
class Pair {
 public:
  Pair() {
    for (const char* layer : {"first", "second"}) {
      add(Role::kLayerInput, layer);
      add(Role::kLayerOutput, layer);
    }
    add(Role::kLoss, "loss");
    for (int i = 0; i < kParameters; ++i) {
      for (const Role role : {Role::kWeights, Role::kUpdate, Role::kGradient, Role::kOptimizer})
        add(role, "p" + std::to_string(i));
    }
    add(Role::kOptimizer, "p0.root");
    for (const int state : {0, kParameters})
      tracks_[number(Role::kOptimizer, state)].update = number(Role::kUpdate, 0);
    const Measure sound{
        .is_present = true, .norm = 1, .distance = kNoise, .residual = kNoise, .noise = kNoise};
    measures_.frames.assign(kSteps + 1, std::vector<Measure>(tracks_.size(), sound));
    measures_.frames[0].assign(tracks_.size(), {});
    measures_.steps = kSteps;
  }

  Measure& at(int step, Role role, int which = 0) {
    return measures_.frames[step][number(role, which)];
  }

  // In a direction of its own.
  Measure& part(int step, Role role, int which, double distance) {
    Measure& measure = at(step, role, which);
    measure.distance = measure.residual = measure.unmasked_distance = distance;
    return measure;
  }

  void part_all(int step, Role role, double distance) {
    for (int i = 0; i < kParameters; ++i) part(step, role, i, distance);
  }

  void scale(int step, Role role, int which, double factor) {
    Measure& measure = at(step, role, which);
    measure.factor = factor;
    measure.distance = std::hypot(factor - 1, measure.residual);
  }

  Pair& with_flip_levels(size_t levels) {
    measures_.flip_levels = levels;
    return *this;
  }

  Judgement judged() const { return judge(tracks_, measures_, false); }
  bool is_close() const { return !judged().first_outside && !judged().swamped_from; }

  bool first_differs_in(int step, Role role, int which = 0) const {
    const auto first = judged().first_outside;
    return first && first->frame == step && first->track == number(role, which);
  }

 private:
  void add(Role role, const std::string& name) {
    tracks_.push_back({.role = role, .name = name, .shape = {100}, .epsilon = kEpsilon});
  }

  size_t number(Role role, int which) const {
    size_t i = 0;
    while (tracks_.at(i).role != role || which-- > 0) ++i;
    return i;
  }

  std::vector<Track> tracks_;
  Measures measures_;
};

}  // namespace

TEST_CASE("a pair may be eight times as far apart as the reruns, and no further") {
  Pair pair;
  CHECK(pair.is_close());
  pair.part(2, Role::kGradient, 1, 7.9 * kNoise);
  CHECK(pair.is_close());
  pair.part(2, Role::kGradient, 1, 8.1 * kNoise);
  CHECK(pair.first_differs_in(2, Role::kGradient, 1));
}

TEST_CASE("noise as large as the gradients leaves nothing to compare") {
  Pair pair;
  for (int i = 0; i < kParameters; ++i) pair.at(2, Role::kGradient, i).noise = 0.2;
  CHECK(pair.judged().swamped_from == 2);
}

TEST_CASE("a gradient that is truly zero may be the rounding of a usual one") {
  Pair pair;
  Measure& bias = pair.part(1, Role::kGradient, 0, 4 * kEpsilon);
  bias.norm = bias.noise = 1e-12;
  CHECK(pair.is_close());
  bias.distance = 100 * kEpsilon;
  CHECK(pair.first_differs_in(1, Role::kGradient));
}

TEST_CASE("a gap that grows slowly is inherited, and one that jumps is not") {
  Pair pair;
  pair.part_all(1, Role::kGradient, 5 * kNoise);
  pair.part_all(2, Role::kGradient, 25 * kNoise);
  CHECK(pair.is_close());
  pair.part_all(2, Role::kGradient, 50 * kNoise);
  CHECK(pair.first_differs_in(2, Role::kGradient, kParameters - 1));
}

TEST_CASE("a decay rounded to float32 may lengthen the updates, and a wrong one may not") {
  const auto with_updates_longer_by = [](double share) {
    Pair pair;
    for (int i = 0; i < kParameters; ++i) {
      pair.part(1, Role::kGradient, i, 0);
      pair.part(1, Role::kUpdate, i, 0).noise = 0;
      pair.scale(1, Role::kUpdate, i, 1 + share);
    }
    return pair;
  };
  CHECK(with_updates_longer_by(125 * kEpsilon).is_close());
  CHECK(with_updates_longer_by(1e-4).first_differs_in(1, Role::kUpdate));
}

TEST_CASE("however wide the tolerance of the first update, its size must be right") {
  Pair pair;
  for (int i = 0; i < kParameters; ++i) pair.at(1, Role::kUpdate, i).noise = 0.2;
  pair.part_all(1, Role::kUpdate, 0.3);
  CHECK(pair.is_close());
  for (int i = 0; i < kParameters; ++i) pair.scale(1, Role::kUpdate, i, 2);
  CHECK(pair.first_differs_in(1, Role::kUpdate));
}

TEST_CASE("a jump is a flip only if mirrored reruns jump as far, and at first the same way") {
  constexpr double kJump = 1e-3;
  const auto with_flips = [](double size, double along) {
    Pair pair;
    pair.with_flip_levels(1).part(1, Role::kGradient, 0, kJump).flips[0] = {size, along};
    return pair;
  };
  CHECK(with_flips(kJump, kJump * kJump).is_close());
  CHECK(with_flips(kJump, kJump * kJump).judged().flip_steps == std::vector<int64_t>{1});
  CHECK(with_flips(kJump, 0).first_differs_in(1, Role::kGradient));
  CHECK(with_flips(kJump / 10, kJump * kJump).first_differs_in(1, Role::kGradient));

  Pair other_loss = with_flips(kJump, kJump * kJump);
  other_loss.part(1, Role::kLoss, 0, kJump);
  CHECK(other_loss.first_differs_in(1, Role::kLoss));
}

TEST_CASE("gradients may be one multiple of the other side's if the updates agree") {
  Pair pair;
  for (int i = 0; i < kParameters; ++i) pair.scale(1, Role::kGradient, i, 0.5);
  CHECK(pair.is_close());
  CHECK(pair.judged().gradient_factors.at(1) == 0.5);

  Pair passed_on = pair;
  for (int i = 0; i < kParameters; ++i) passed_on.scale(1, Role::kUpdate, i, 0.5);
  CHECK(passed_on.first_differs_in(1, Role::kGradient, kParameters - 1));
  pair.scale(1, Role::kGradient, 0, 0.25);
  CHECK_FALSE(pair.is_close());
}

TEST_CASE("optimizer state may be in other units, but not other state") {
  Pair pair;
  pair.scale(1, Role::kOptimizer, 0, 10);
  CHECK(pair.is_close());
  pair.at(1, Role::kOptimizer).residual = 0.1;
  CHECK(pair.first_differs_in(1, Role::kOptimizer));
}

TEST_CASE("a layer may differ where that reaches no gradient") {
  Pair pair;
  pair.part(1, Role::kLayerOutput, 0, 0.5);
  CHECK(pair.is_close());
  pair.part_all(1, Role::kGradient, 0.1);
  CHECK(pair.first_differs_in(1, Role::kLayerOutput));
}

TEST_CASE("state may magnify rounding as far as it does in mirrored reruns") {
  constexpr double kMagnified = 20 * kNoise;
  const auto with_mirrored = [&](double of_state, double of_gradient) {
    Pair pair;
    pair.with_flip_levels(1).part(2, Role::kOptimizer, 0, kMagnified).flips[0].size = of_state;
    pair.at(2, Role::kGradient).flips[0].size = of_gradient;
    return pair;
  };
  CHECK(with_mirrored(kMagnified / 2, 0).is_close());
  CHECK(with_mirrored(kNoise, 0).first_differs_in(2, Role::kOptimizer));
  CHECK(with_mirrored(kMagnified / 2, 1e-2).first_differs_in(2, Role::kOptimizer));
}

// The first step of a sound pair under Shampoo, with batches of 32,768.
TEST_CASE("state that magnifies a long sum may be as many times its noise as the sum is ULPs") {
  constexpr int kRoot = kParameters;
  Pair pair;
  for (int step = 1; step <= kSteps; ++step) pair.part(step, Role::kOptimizer, 0, 0);
  pair.part(1, Role::kGradient, 0, 2.9e-7).noise = 1.5e-5;
  pair.part(1, Role::kOptimizer, 0, 4.1e-6).noise = 2e-5;
  pair.part(1, Role::kOptimizer, kRoot, 4.2e-3).noise = 8.6e-5;
  CHECK(pair.is_close());
  CHECK(std::lround(pair.judged().magnification) == 30);

  SECTION("but not where the sums agree") {
    pair.part(1, Role::kOptimizer, 0, 6e-7);
    CHECK(pair.first_differs_in(1, Role::kOptimizer, kRoot));
  }
  SECTION("nor further") {
    pair.part(1, Role::kOptimizer, kRoot, 0.03);
    CHECK(pair.first_differs_in(1, Role::kOptimizer, kRoot));
  }
  SECTION("and the update of another parameter gets none of it") {
    pair.part(1, Role::kUpdate, 1, 20 * kNoise);
    CHECK(pair.first_differs_in(1, Role::kUpdate, 1));
  }
  SECTION("later gradients inherit only what has reached the update") {
    pair.part_all(2, Role::kGradient, 50 * kNoise);
    CHECK_FALSE(pair.is_close());
    pair.part(1, Role::kUpdate, 0, 20 * kNoise);
    CHECK(pair.is_close());
  }
}

TEST_CASE("an element of an update may turn with its own gradient, and with no other") {
  const compare::Values gradient_a = {1, -2, 1e-9};
  const compare::Values gradient_b = {1, -2, -1e-9};
  const auto rest = [&](const compare::Values& update_b) {
    return SmallGradients::distance_beyond({-1, 1, -1}, update_b, gradient_a, gradient_b);
  };
  CHECK(rest({-1, 1, 1}) == 0);
  CHECK(rest({1, 1, -1}) == 2);

  Pair pair;
  pair.part(1, Role::kUpdate, 0, 0.05).beyond_gradient = 0;
  CHECK(pair.is_close());
  CHECK(pair.judged().small_gradients_step == 1);
  Pair wrong_gradient = pair;
  wrong_gradient.part(1, Role::kGradient, 0, 0.05);
  CHECK(wrong_gradient.first_differs_in(1, Role::kGradient));
  pair.at(1, Role::kUpdate).beyond_gradient = 0.01;
  CHECK(pair.first_differs_in(1, Role::kUpdate));
}

TEST_CASE("gradients may be as far apart as a side is from float64, and no further") {
  Pair pair;
  for (int step = 1; step <= kSteps; ++step) pair.part(step, Role::kGradient, 0, 20 * kNoise);
  CHECK(pair.first_differs_in(1, Role::kGradient));
  pair.at(1, Role::kGradient).rounding = 20 * kNoise;
  CHECK(pair.is_close());
  CHECK(std::lround(pair.judged().bias) == 10);

  Pair other_gradient = pair;
  other_gradient.part(1, Role::kGradient, 1, 20 * kNoise);
  CHECK(other_gradient.first_differs_in(1, Role::kGradient, 1));
  pair.part(1, Role::kUpdate, 2, 200 * kNoise);
  CHECK(pair.first_differs_in(1, Role::kUpdate, 2));
}

TEST_CASE("such rounding may begin in a later step, and excuses no other step's gap") {
  Pair pair;
  pair.part(2, Role::kGradient, 0, 20 * kNoise);
  pair.at(1, Role::kGradient).rounding = 20 * kNoise;
  CHECK(pair.first_differs_in(2, Role::kGradient));
  pair.at(2, Role::kGradient).rounding = 20 * kNoise;
  CHECK(pair.is_close());
  pair.part(1, Role::kGradient, 1, 20 * kNoise);
  CHECK(pair.first_differs_in(1, Role::kGradient, 1));
}

TEST_CASE("a gradient may magnify such rounding of the loss, which widens no other's noise") {
  Pair pair;
  pair.part(1, Role::kGradient, 0, 2000 * kNoise).rounding = 2000 * kNoise;
  pair.part(1, Role::kOptimizer, 0, 2000 * kNoise);
  CHECK(pair.first_differs_in(1, Role::kGradient));
  pair.part(1, Role::kLoss, 0, 20 * kNoise).rounding = 20 * kNoise;
  CHECK(pair.is_close());
  pair.part(2, Role::kGradient, 1, 200 * kNoise);
  CHECK(pair.first_differs_in(2, Role::kGradient, 1));
}

TEST_CASE("only a side that keeps an unbiased variance may have the larger one") {
  const launch::Framework* torch = launch::find_framework("torch");
  const launch::Framework* jax = launch::find_framework("jax");
  CHECK_FALSE(UnbiasedVariance::between(jax, jax, 11));
  CHECK_FALSE(UnbiasedVariance::between(torch, torch, 11));

  const UnbiasedVariance allowance = UnbiasedVariance::between(jax, torch, 11).value();
  CHECK(allowance.distance_beyond({1}, {1.1}) == 0);
  CHECK(allowance.distance_beyond({1.1}, {1}) > 0.09);
  CHECK(allowance.distance_beyond({1}, {1.5}) > 0.29);
}

TEST_CASE("a loss that is scaled and scaled back is no difference") {
  Pair pair;
  pair.scale(1, Role::kLoss, 0, 1024);
  CHECK(pair.is_close());
  pair.part(1, Role::kGradient, 1, 0.1);
  CHECK(pair.first_differs_in(1, Role::kGradient, 1));
  for (int i = 0; i < kParameters; ++i) {
    pair.part(1, Role::kGradient, i, kNoise);
    pair.scale(1, Role::kGradient, i, 1024);
    pair.scale(1, Role::kUpdate, i, 1024);
  }
  CHECK(pair.first_differs_in(1, Role::kLoss));
}

TEST_CASE("a factor that Adam hides in the update is a difference") {
  Pair pair;
  for (int i = 0; i < kParameters; ++i) pair.scale(1, Role::kGradient, i, 0.5);
  CHECK(pair.is_close());
  pair.scale(1, Role::kOptimizer, 1, 0.25);
  CHECK(pair.first_differs_in(1, Role::kGradient, kParameters - 1));
}
