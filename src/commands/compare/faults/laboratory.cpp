#include "commands/compare/faults/laboratory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace traindiff::commands::parity {
namespace {

// They only size the bets: a fault in the code is expected to show in every run.
constexpr experiment::OddRuns kAlwaysOdd{1000, 1000};

}  // namespace

Trial::~Trial() {
  try {
    run->remove_values();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): they go with the workspace
  }
}

Run Laboratory::launch(const Variation& variation, const Scope& scope, const FullRun& like) {
  const fs::path link = launcher_.grafts() / "grafts";
  fs::remove(link);
  if (!variation.grafts.empty()) fs::create_symlink(fs::absolute(variation.grafts), link);
  try {
    Run run = launcher_.run(Side::kB, {.purpose = variation.purpose,
                                       .steps = scope.last_step + (scope.logs_later ? 1 : 0),
                                       .start = variation.start,
                                       .has_grafts = true,
                                       .requests = variation.requests,
                                       .like = &like});
    if (run->steps() >= scope.last_step) return run;
    run->remove_values();
  } catch (const SideFailed&) {  // NOLINT(bugprone-empty-catch): the experiment is then unclear
  }
  return nullptr;
}

std::unique_ptr<Trial> Laboratory::run(const Variation& variation, const Scope& scope) {
  Run run = launch(variation, scope, known_.b);
  experiments_.push_back(
      {.change = "B " + variation.purpose, .runs = 1, .outcome = Experiment::Outcome::kFails});
  if (!run) return nullptr;
  auto trial = std::make_unique<Trial>(std::move(run), known_, scope, false);
  noise_.measure(trial->study, scope.looks_for_flips);
  const std::optional<Position>& first = trial->study.judgement.first_outside;
  experiments_.back().outcome = first                     ? Experiment::Outcome::kDiffers
                                : trial->study.is_close() ? Experiment::Outcome::kAgrees
                                                          : Experiment::Outcome::kInconclusive;
  if (first) experiments_.back().first_step = first->frame;
  for (size_t frame = 0; frame < trial->study.measures.frames.size(); ++frame) {
    for (size_t i = 0; i < known_.tracks.all.size(); ++i) {
      Measure& known = known_.measures.frames[frame][i];
      const Measure& latest = trial->study.measures.frames[frame][i];
      known.noise = std::max(known.noise, latest.noise);
      known.rounding = std::max(known.rounding, latest.rounding);
    }
  }
  return trial;
}

experiment::Proof Laboratory::prove(const Variation& faulty, const Variation& mended,
                                    const Trial& close, const Scope& scope) {
  using experiment::RunOutcome;
  std::map<Digest, RunOutcome> judged;  // Equal bits need not be measured again.
  return prover_.prove(
      [&](bool with_cause) {
        Run run = launch(with_cause ? faulty : mended, scope, *close.run);
        if (!run) return RunOutcome::kUnclear;
        const auto [known, is_new] =
            judged.try_emplace(run->digest_through(scope.last_step + (scope.logs_later ? 1 : 0)));
        if (!is_new) {
          run->remove_values();
          return known->second;
        }
        const Trial trial(std::move(run), close.study, scope, true);
        const bool differs = trial.study.judgement.first_outside ||
                             (scope.also_differs && scope.also_differs(trial.study));
        return known->second = differs                  ? RunOutcome::kOdd
                               : trial.study.is_close() ? RunOutcome::kUsual
                                                        : RunOutcome::kUnclear;
      },
      kAlwaysOdd);
}

std::string about_proof(const std::string& change, const experiment::Proof& proof) {
  return fmt::format(
      "{}, the later values agree with A in {} of {} runs; without that, in {} of {}", change,
      proof.without.runs - proof.without.odd, proof.without.runs, proof.with.runs - proof.with.odd,
      proof.with.runs);
}

}  // namespace traindiff::commands::parity
