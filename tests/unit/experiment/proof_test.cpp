#include "experiment/proof.hpp"

#include <map>

#include "catch.hpp"
#include "experiment/search.hpp"

using namespace traindiff;

namespace {

constexpr int kTrials = 20'000;
constexpr int kMostFalseProofs = kTrials / 500;

enum class Whim : uint8_t { kCoinFlip, kRareFlip, kStep, kSlowDrift, kWaves };

// A command whose result owes nothing to what is changed.
class Ignorer {
 public:
  Ignorer(Whim whim, uint64_t seed) : whim_(whim), random_(seed), period_(1 + random_() % 12) {}

  uint64_t run() {
    ++time_;
    switch (whim_) {
      case Whim::kCoinFlip:
        return random_() % 2;
      case Whim::kRareFlip:
        return random_() % 10 == 0 ? 1 : 0;
      case Whim::kStep:  // Unsteady for a while, as a machine under load, and then steady.
        return time_ <= period_ ? time_ : 0;
      case Whim::kSlowDrift:
        return time_ / period_;
      case Whim::kWaves:
        return time_ / period_ % 2;
    }
    return 0;
  }

 private:
  Whim whim_;
  std::mt19937_64 random_;
  uint64_t period_;
  uint64_t time_ = 0;
};

class IgnoringLaboratory : public experiment::Laboratory {
 public:
  explicit IgnoringLaboratory(Ignorer& command) : command_(command) {}

  experiment::Rerun rerun(experiment::PinSet pins, experiment::PinSet tested) override {
    if (!first_.contains(pins)) first_[pins] = command_.run();
    const uint64_t result = command_.run();
    return {.departure = result == first_[pins] ? 0 : result + 1,
            .repeats_pinned = tested != 0 && result == first_[pins | tested]};
  }
  bool first_runs_agree(experiment::PinSet left, experiment::PinSet right) override {
    return first_.at(left) == first_.at(right);
  }

 private:
  Ignorer& command_;
  std::map<experiment::PinSet, uint64_t> first_;
};

bool explain_proves(Ignorer& command, experiment::Prover& prover) {
  IgnoringLaboratory laboratory(command);
  experiment::Search search(laboratory, prover);
  if (search.try_pins(0, 9).agrees()) return false;
  const std::vector<experiment::Member> members = search.find_causes({1, 7, 255}).members;
  return std::any_of(members.begin(), members.end(), [](auto& each) { return each.proof.holds; });
}

// As bisect, sweep and the run on another date prove: against one first run. They also stop early
// where a command does not repeat, which is left out here, so that every suspect is tried.
bool any_change_is_proved(Ignorer& command, experiment::Prover& prover, int suspects) {
  const uint64_t first = command.run();
  const auto run = [&](bool) {
    return command.run() == first ? experiment::RunOutcome::kUsual : experiment::RunOutcome::kOdd;
  };
  for (int suspect = 0; suspect < suspects; ++suspect) {
    if (run(true) == experiment::RunOutcome::kOdd && prover.prove(run, {1, 1}).holds) return true;
  }
  return false;
}

}  // namespace

TEST_CASE("a command that ignores the change has a cause proved at most 1 time in 500") {
  const Whim whim =
      GENERATE(Whim::kCoinFlip, Whim::kRareFlip, Whim::kStep, Whim::kSlowDrift, Whim::kWaves);
  std::map<std::string, int> proved;
  for (uint64_t seed = 0; seed < kTrials; ++seed) {
    const auto count = [&](const std::string& name, const auto& proves) {
      Ignorer command(whim, seed);
      experiment::Prover prover(~seed);
      proved[name] += proves(command, prover) ? 1 : 0;
    };
    count("explain", explain_proves);
    count("another date",
          [](auto& it, auto& prover) { return any_change_is_proved(it, prover, 1); });
    count("bisect", [&](auto& it, auto&) {
      experiment::Prover prover = experiment::Prover::without_second_tries(~seed);
      return any_change_is_proved(it, prover, 4);
    });
    count("sweep", [](auto& it, auto& prover) { return any_change_is_proved(it, prover, 25); });
  }
  for (const auto& [name, count] : proved) {
    INFO(name << " against whim " << static_cast<int>(whim));
    CHECK(count <= kMostFalseProofs);
  }
}

TEST_CASE("a cause that always shows is proved in about a dozen runs, made both ways") {
  int runs = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const experiment::Proof proof = experiment::Prover(seed).prove(
        [](bool with_cause) {
          return with_cause ? experiment::RunOutcome::kOdd : experiment::RunOutcome::kUsual;
        },
        {1, 1});
    CHECK(proof.holds);
    CHECK(std::min(proof.with.odd, proof.without.runs) >= 3);
    runs += proof.with.runs + proof.without.runs;
  }
  CHECK(runs <= 100 * 12);
}

// 1 in 512 is too near the limit for a sample to show, so the chance is worked out instead.
TEST_CASE("without second tries, a proof needs nine hits in a row, and none follows a failure") {
  const auto hit = [](size_t) { return experiment::RunOutcome::kUsual; };
  for (uint64_t seed = 0; seed < 100; ++seed) {
    experiment::Prover prover = experiment::Prover::without_second_tries(seed);
    const experiment::Proof proof = prover.prove(hit, 2);
    CHECK((proof.holds && proof.without.runs >= 9));
    CHECK_FALSE(prover.prove([](size_t) { return experiment::RunOutcome::kOdd; }, 2).holds);
    CHECK_FALSE(prover.prove(hit, 2).holds);
  }
}

TEST_CASE("an odd run without the cause, or a run that fails, proves nothing") {
  CHECK_FALSE(
      experiment::Prover(1).prove([](bool) { return experiment::RunOutcome::kOdd; }, {1, 1}).holds);
  CHECK_FALSE(experiment::Prover(1)
                  .prove([](bool) { return experiment::RunOutcome::kUsual; }, {1, 1})
                  .holds);
  CHECK_FALSE(experiment::Prover(1)
                  .prove([](bool) { return experiment::RunOutcome::kUnclear; }, {1, 1})
                  .holds);
}
