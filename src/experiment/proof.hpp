#pragma once

#include <cstdint>
#include <functional>
#include <random>

// The one definition of "proved". It knows nothing of processes, so it is tested against fakes.
namespace traindiff::experiment {

enum class RunOutcome : uint8_t {
  kUsual,
  kOdd,      // the run shows the effect that is to be explained
  kUnclear,  // it failed, or gave no verdict
};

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

  // `run` must judge a run in the same way on both sides. `earlier` are the runs with the cause
  // that raised the suspicion: they size the first bets, and are no evidence.
  Proof prove(const std::function<RunOutcome(bool with_cause)>& run, OddRuns earlier);

 private:
  std::mt19937_64 coin_;
  double needed_ = 1000;
};

}  // namespace traindiff::experiment
