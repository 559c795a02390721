#pragma once

#include "commands/compare/noise.hpp"
#include "experiment/proof.hpp"

namespace traindiff::commands::parity {

// How an experiment changes side B.
struct Variation {
  std::string purpose;
  fs::path grafts;  // a file of A's values to put in, if any
  fs::path start;   // in place of B's own
  RequestList requests;
};

// What of a run is judged.
struct Scope {
  int64_t last_step = 1;
  std::vector<Role> left_out;
  bool looks_for_flips = true;
  bool logs_later = false;  // It must go on for a step, to log what belongs to the last.
  std::function<bool(const Study&)> also_differs;  // in a proof, a further reason not to be close
};

// A run of B, and how it compares with A.
struct Trial {
  Trial(Run done, const Study& known, const Scope& scope, bool keeps_flips)
      : run(std::move(done)), study(known, {*run, scope.last_step, keeps_flips, scope.left_out}) {}
  Trial(const Trial&) = delete;
  ~Trial();

  Run run;
  Study study;
};

// Runs changed versions of B, and judges each against A by the noise of one study.
class Laboratory {
 public:
  Laboratory(SideLauncher& launcher, NoiseMeter& noise, const Study& study,
             experiment::Prover& prover)
      : launcher_(launcher), noise_(noise), known_(study), prover_(prover) {}

  const Study& study() const { return known_; }
  SideLauncher& launcher() { return launcher_; }

  // Null if B then fails.
  std::unique_ptr<Trial> run(const Variation& variation, const Scope& scope);

  // Those of `run` so far.
  const std::vector<Experiment>& experiments() const { return experiments_; }

  // `close` is a trial of `mended`, whose measure of the noise is used.
  experiment::Proof prove(const Variation& faulty, const Variation& mended, const Trial& close,
                          const Scope& scope);

 private:
  Run launch(const Variation& variation, const Scope& scope, const FullRun& like);

  SideLauncher& launcher_;
  NoiseMeter& noise_;
  Study known_;
  experiment::Prover& prover_;
  std::vector<Experiment> experiments_;
};

// "With it ..., B was close to A in 5 of 5 runs ...".
std::string about_proof(const std::string& change, const experiment::Proof& proof);

}  // namespace traindiff::commands::parity
