#include "experiment/search.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "catch.hpp"
#include "experiment/minimise.hpp"

using namespace traindiff;

namespace {

constexpr unsigned kPins = 14;
constexpr experiment::PinSet kEveryPin = (1U << kPins) - 1;

// Shows in a run with chance `rate`, unless one of `mended_by` is pinned.
struct Fault {
  experiment::PinSet mended_by;
  double rate;
  uint64_t outcomes;  // how many different results it can give
};

class FakeLaboratory : public experiment::Laboratory {
 public:
  FakeLaboratory(std::vector<Fault> faults, uint64_t seed)
      : faults_(std::move(faults)), random_(seed) {}

  experiment::Rerun rerun(experiment::PinSet pins, experiment::PinSet tested) override {
    if (launches >= budget) throw experiment::BudgetSpent();
    if ((pins & breaks) != 0) return {.failed = true};
    if (!references_.contains(pins)) references_[pins] = run(pins);
    const uint64_t result = run(pins);
    return {.departure = result == references_[pins] ? 0 : result + 1,
            .repeats_pinned = tested != 0 && result == references_[pins | tested]};
  }

  bool first_runs_agree(experiment::PinSet left, experiment::PinSet right) override {
    return references_.at(left) == references_.at(right);
  }

  int launches = 0;
  int budget = 100000;
  experiment::PinSet breaks = 0;
  experiment::PinSet moves = 0;  // these give another result, and mend nothing

 private:
  uint64_t run(experiment::PinSet pins) {
    ++launches;
    uint64_t result = pins & moves;
    for (const Fault& fault : faults_) {
      const bool shows = (pins & fault.mended_by) == 0 &&
                         static_cast<double>(random_() % 1000) < 1000 * fault.rate;
      result = result * 1009 + (shows ? 1 + random_() % fault.outcomes : 0);
    }
    return result;
  }

  std::vector<Fault> faults_;
  std::mt19937_64 random_;
  std::map<experiment::PinSet, uint64_t> references_;
};

experiment::PinSet proved_pins(const experiment::SearchResult& result) {
  experiment::PinSet pins = 0;
  for (const experiment::Member& member : result.members)
    pins |= member.proof.holds ? member.pin : 0;
  return pins;
}

experiment::SearchResult search(FakeLaboratory& laboratory,
                                const std::vector<experiment::PinSet>& ladder, uint64_t seed = 0) {
  experiment::Prover prover(~seed);
  experiment::Search searcher(laboratory, prover);
  return searcher.try_pins(0, 9).agrees() ? experiment::SearchResult()
                                          : searcher.find_causes(ladder);
}

}  // namespace

TEST_CASE("a right first guess is proved in few launches") {
  FakeLaboratory laboratory({{4, 1, 1000}}, 1);
  const experiment::SearchResult result = search(laboratory, {4, kEveryPin});
  CHECK(proved_pins(result) == 4);
  CHECK(result.pinned.reruns() >= 8);
  CHECK(laboratory.launches <= 20);
}

TEST_CASE("every cause is found, after a wrong guess too") {
  FakeLaboratory laboratory({{2, 1, 1000}, {512, 1, 1000}}, 2);
  CHECK(proved_pins(search(laboratory, {32, kEveryPin})) == (2 | 512));
}

TEST_CASE("a pin that only steadies a cause loses to the pin that names it") {
  FakeLaboratory laboratory({{1 | 4096, 1, 1000}}, 3);
  CHECK(proved_pins(search(laboratory, {1 | 4096, kEveryPin})) == 1);
}

TEST_CASE("a pin under which the command fails is left out") {
  FakeLaboratory laboratory({{8, 1, 1000}}, 4);
  laboratory.breaks = 64;
  const experiment::SearchResult result = search(laboratory, {kEveryPin});
  CHECK(proved_pins(result) == 8);
  CHECK(result.unusable == 64);
}

TEST_CASE("nothing is proved where no pin helps, or before the counts are in") {
  FakeLaboratory hopeless({{0, 1, 1000}}, 5);
  CHECK_FALSE(search(hopeless, {1, kEveryPin}).sufficient);

  FakeLaboratory hurried({{1, 1, 1000}}, 6);
  hurried.budget = 7;
  const experiment::SearchResult result = search(hurried, {1});
  CHECK(result.budget_spent);
  CHECK(result.sufficient == 1U);
  CHECK(proved_pins(result) == 0);
}

TEST_CASE("an odd first run is one event, however many reruns differ from it") {
  CHECK(experiment::RerunCounts{.departures = {7, 7, 7, 7}}.odd_runs() == 1);
  CHECK(experiment::RerunCounts{.departures = {1, 2, 3, 4}}.odd_runs() == 4);
}

TEST_CASE("a pin that moves the result is not proved to mend a rare flip") {
  int proved = 0;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    FakeLaboratory laboratory({{0, 0.1, 1}}, seed);
    laboratory.moves = 1;
    proved += proved_pins(search(laboratory, {1}, seed)) != 0 ? 1 : 0;
  }
  CHECK(proved <= 4);
}

TEST_CASE("a cause with two outcomes is proved, whether or not its pin moves the result") {
  for (const experiment::PinSet moves : {0U, 1U}) {
    int proved = 0;
    for (uint64_t seed = 0; seed < 200; ++seed) {
      FakeLaboratory laboratory({{1, 0.5, 1}}, seed);
      laboratory.moves = moves;
      proved += proved_pins(search(laboratory, {1}, seed)) == 1 ? 1 : 0;
    }
    CHECK(proved > 180);
  }
}

TEST_CASE("with flaky and interacting causes, a wrong one is proved in at most 0.2% of trials") {
  constexpr int kTrials = 1000;
  int wrong = 0;
  int proved = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::mt19937_64 random(trial);
    const auto any_pin = [&] { return experiment::PinSet{1} << random() % kPins; };
    std::vector<Fault> faults(1 + random() % 3);
    experiment::PinSet guilty = 0;
    for (Fault& fault : faults) {
      // Some need two sources at once, so that either pin mends them; some have no pin.
      const uint64_t kind = random() % 8;
      fault.mended_by = kind == 0 ? 0 : any_pin();
      if (kind == 1 || kind == 2) fault.mended_by |= any_pin();
      fault.rate = std::array{0.1, 0.25, 0.5, 0.5, 1.0, 1.0}[random() % 6];
      fault.outcomes = std::array{1, 2, 1000}[random() % 3];
      guilty |= fault.mended_by;
    }
    FakeLaboratory laboratory(faults, trial);
    const experiment::PinSet guess = any_pin();
    const experiment::PinSet found =
        proved_pins(search(laboratory, {guess, guess | any_pin() | any_pin(), kEveryPin}, trial));
    wrong += (found & ~guilty) != 0 ? 1 : 0;
    proved += found != 0 ? 1 : 0;
  }
  INFO("wrong " << wrong << ", proved " << proved);
  CHECK(wrong <= kTrials / 500);
  CHECK(proved > kTrials / 3);  // A search that proves nothing is never wrong.
}

TEST_CASE("bisection finds any one, two or three changes that act together") {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    experiment::Choice all(200);
    std::iota(all.begin(), all.end(), 0);
    std::set<size_t> needed;
    while (needed.size() < 1 + seed % 3) needed.insert(random() % all.size());
    std::set<std::set<size_t>> asked;
    const experiment::Choice found =
        experiment::smallest_with_effect(all, 0, [&](const experiment::Choice& choice) {
          const std::set<size_t>& chosen = *asked.emplace(choice.begin(), choice.end()).first;
          return std::includes(chosen.begin(), chosen.end(), needed.begin(), needed.end());
        });
    CHECK(found == experiment::Choice(needed.begin(), needed.end()));
    CHECK(asked.size() <= 10 * needed.size());
  }
}
