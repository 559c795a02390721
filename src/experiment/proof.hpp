#pragma once

#include <cstdint>
#include <functional>
#include <random>

#include "base/progress.hpp"

// The one definition of "proved". It knows nothing of processes, so it is tested against fakes.
namespace traindiff::experiment {

enum class RunOutcome : uint8_t {
  kUsual,
  kOdd,      // the run shows the effect that is to be explained
  kUnclear,  // it failed, or gave no verdict
};

// How far the runs of a proof go, where two others parted at `step`: they can agree at that one.
constexpr int64_t well_past(int64_t step) {
  return step < INT64_MAX / 4 ? 2 * step + 2 : INT64_MAX;
}

// For estimates of the time left.
constexpr int kUsualProofRuns = 11;

// Runs on one side of an experiment.
struct OddRuns {
  int runs = 0;
  int odd = 0;
};

struct Proof {
  bool holds = false;
  OddRuns with;     // the suspected cause at work
  OddRuns without;  // one odd run here refutes it
};

// A coin decides for each run whether the suspected cause is at work, and a bet is placed on the
// coin after seeing only whether the run was odd. If the script ignores the change, its runs say
// nothing about the coin, however they vary and whatever drifts meanwhile. The stake is then a
// martingale, which ever grows N-fold at most 1 time in N (Ville's inequality), so it may be looked
// at after every run.
//
// The first proof needs 1,000-fold, and each that fails doubles that for the next. So one command
// proves a false cause at most 1 time in 500, however many suspects it tries.
class Prover {
 public:
  explicit Prover(uint64_t seed = std::random_device()()) : coin_(seed) {}

  // For a command that gives up at its first failed proof. Only one false cause is ever tried, so
  // 500-fold is enough, and nothing is proved after a failure.
  static Prover without_second_tries(uint64_t seed = std::random_device()());

  // From then on, `progress` learns how many runs a proof still needs.
  void report_to(LaunchTally& progress) { progress_ = &progress; }

  // `run` must judge a run in the same way on both sides. `earlier` are the runs with the cause
  // that raised the suspicion: they size the first bets, and are no evidence.
  Proof prove(const std::function<RunOutcome(bool with_cause)>& run, OddRuns earlier);

  // The same with a die in place of the coin. There are `targets` earlier runs, no two alike, and
  // `replay` gives a new run what the suspected cause gave one of them: kUsual if it then repeats
  // that one. A run repeats at most one, so a script that ignores what it is given hits 1 time in
  // `targets`. With four, five hits are enough.
  Proof prove(const std::function<RunOutcome(size_t target)>& replay, size_t targets);

 private:
  // `bet` makes one run, counts it, and gives the factor by which the stake grows: `usual_gain` if
  // all goes well.
  Proof bet_until_decided(const std::function<double(Proof&)>& bet, double usual_gain,
                          const std::function<bool(const Proof&)>& is_made_both_ways);

  std::mt19937_64 coin_;
  LaunchTally* progress_ = nullptr;
  double needed_ = 1000;
  double growth_ = 2;  // of `needed_`, with each failure
};

}  // namespace traindiff::experiment
