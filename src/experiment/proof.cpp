#include "experiment/proof.hpp"

namespace traindiff::experiment {
namespace {

constexpr int kLeastOnEachSide = 3;
constexpr int kMostRuns = 120;
// A cause that shows in fewer than one run of six cannot be proved within that many.
constexpr int kRunsToJudgeRate = 12;
constexpr int kRarestOneIn = 6;

// Kelly's bet, for a cause that shows at `rate` and runs that are never odd without it. Whichever
// outcome is seen, the payoffs for the two sides of the coin average to 1.
double payoff(bool with_cause, bool is_odd, double rate) {
  if (is_odd) return with_cause ? 2 : 0;
  return 2 * (with_cause ? 1 - rate : 1) / (2 - rate);
}

}  // namespace

Proof Prover::prove(const std::function<RunOutcome(bool with_cause)>& run, OddRuns earlier) {
  const double needed = needed_;
  needed_ *= 2;  // until it holds, since `run` may throw
  Proof proof;
  for (double stake = 1; stake > 0 && proof.with.runs + proof.without.runs < kMostRuns;) {
    const double rate =
        (earlier.odd + proof.with.odd + 1) / (earlier.runs + proof.with.runs + 1.25);
    const bool with_cause = (coin_() & 1U) != 0;
    const RunOutcome outcome = run(with_cause);
    if (outcome == RunOutcome::kUnclear) break;
    OddRuns& side = with_cause ? proof.with : proof.without;
    ++side.runs;
    side.odd += outcome == RunOutcome::kOdd ? 1 : 0;
    stake *= payoff(with_cause, outcome == RunOutcome::kOdd, rate);

    proof.holds = stake >= needed && proof.with.odd >= kLeastOnEachSide &&
                  proof.without.runs >= kLeastOnEachSide;
    if (proof.holds) needed_ = needed;
    const bool is_too_rare =
        proof.with.runs >= kRunsToJudgeRate && proof.with.odd * kRarestOneIn < proof.with.runs;
    if (proof.holds || is_too_rare) break;
  }
  return proof;
}

}  // namespace traindiff::experiment
