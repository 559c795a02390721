#include "experiment/proof.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

namespace traindiff::experiment {
namespace {

constexpr int kLeastOnEachSide = 3;
constexpr int kMostRuns = 120;
constexpr double kUsualGain = 1.9;  // of a bet on a cause that always shows
// A cause that shows in fewer than one run of six cannot be proved within that many.
constexpr int kRunsToJudgeRate = 12;
constexpr int kRarestOneIn = 6;

// Kelly's bet, for a cause that shows at `rate` and runs that are never odd without it. Whichever
// outcome is seen, the payoffs for the two sides of the coin average to 1.
double payoff(bool with_cause, bool is_odd, double rate) {
  if (is_odd) return with_cause ? 2 : 0;
  return 2 * (with_cause ? 1 - rate : 1) / (2 - rate);
}

void count(OddRuns& side, RunOutcome outcome) {
  ++side.runs;
  side.odd += outcome == RunOutcome::kOdd ? 1 : 0;
}

}  // namespace

Prover Prover::without_second_tries(uint64_t seed) {
  Prover prover(seed);
  prover.needed_ = 500;
  prover.growth_ = std::numeric_limits<double>::infinity();
  return prover;
}

Proof Prover::bet_until_decided(const std::function<double(Proof&)>& bet, double usual_gain,
                                const std::function<bool(const Proof&)>& is_made_both_ways) {
  const double needed = needed_;
  needed_ *= growth_;  // until it holds, since a run may throw
  Proof proof;
  for (double stake = 1; stake > 0 && proof.with.runs + proof.without.runs < kMostRuns;) {
    if (progress_ != nullptr) {
      const double runs = std::ceil(std::log(needed / stake) / std::log(usual_gain));
      progress_->proving(static_cast<int>(std::clamp<double>(runs, 1, kMostRuns)));
    }
    stake *= bet(proof);
    proof.holds =
        stake >= needed && proof.without.runs >= kLeastOnEachSide && is_made_both_ways(proof);
    if (proof.holds) needed_ = needed;
    const bool is_too_rare =
        proof.with.runs >= kRunsToJudgeRate && proof.with.odd * kRarestOneIn < proof.with.runs;
    if (proof.holds || is_too_rare) break;
  }
  if (progress_ != nullptr) progress_->proving(0);
  return proof;
}

Proof Prover::prove(const std::function<RunOutcome(bool with_cause)>& run, OddRuns earlier) {
  const auto bet = [&](Proof& proof) {
    const double rate =
        (earlier.odd + proof.with.odd + 1) / (earlier.runs + proof.with.runs + 1.25);
    const bool with_cause = (coin_() & 1U) != 0;
    const RunOutcome outcome = run(with_cause);
    if (outcome == RunOutcome::kUnclear) return 0.0;
    count(with_cause ? proof.with : proof.without, outcome);
    return payoff(with_cause, outcome == RunOutcome::kOdd, rate);
  };
  return bet_until_decided(bet, kUsualGain,
                           [](const Proof& proof) { return proof.with.odd >= kLeastOnEachSide; });
}

Proof Prover::prove(const std::function<RunOutcome(size_t target)>& replay, size_t targets) {
  std::set<size_t> hit;
  const auto bet = [&](Proof& proof) {
    const size_t target = std::uniform_int_distribution<size_t>(0, targets - 1)(coin_);
    const RunOutcome outcome = replay(target);
    if (outcome != RunOutcome::kUnclear) count(proof.without, outcome);
    hit.insert(target);
    return outcome == RunOutcome::kUsual ? static_cast<double>(targets) : 0.0;
  };
  return bet_until_decided(bet, std::max(kUsualGain, static_cast<double>(targets)),
                           [&](const Proof&) { return hit.size() > 1; });
}

}  // namespace traindiff::experiment
