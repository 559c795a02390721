#include "commands/explain/other_date.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "causes/definition.hpp"
#include "causes/locators/source_lines.hpp"
#include "compare/runs/recording_comparison.hpp"
#include "formats/values/any_file.hpp"

namespace traindiff::commands {
namespace {

// A date in the name of an output, or spelled out in its text, is not a difference of the training.
bool values_differ(const compare::RecordingComparison& comparison) {
  const Report& report = comparison.report;
  const auto paired = std::count_if(report.differing.begin(), report.differing.end(),
                                    [](const TensorRow& row) { return row.a && row.b; });
  const auto words = std::count_if(report.scalars.begin(), report.scalars.end(), [](auto& row) {
    return row.outcome == ScalarRow::Outcome::kCounts && row.count == 0 &&
           row.name != formats::kWholeFile;
  });
  return comparison.divergence.differs() || paired > words;
}

Recording run_on(bool another_date, experiment::ProcessLaboratory& laboratory) {
  return laboratory.run({.pins = laboratory.pins().all(),
                         .requests = causes::following<request::Clock>().add(
                             request::Vary{.everywhere = another_date}),
                         .label = another_date ? "with a different date" : "clock fixed",
                         .keeps_values = true});
}

}  // namespace

void try_another_date(Report& report, experiment::ProcessLaboratory& laboratory,
                      experiment::Prover& prover) {
  const experiment::ProcessLaboratory::Series& plain = laboratory.series(0);
  const std::vector<causes::CausePin> pins =
      causes::definition_of(CauseId::kClock).pins({*plain.reference, *plain.latest});
  if (!plain.reference->has<note::Python>()) return;
  const causes::CausePin& clock = pins.front();
  laboratory.begin_experiments(*plain.reference, *plain.latest, experiment::Pins({clock.pin}));
  const Recording later = run_on(/*another_date=*/true, laboratory);
  if (!later.defect().empty()) {
    report.skipped.add(finding::FailsOnAnotherDate());
    return;
  }
  if (!values_differ(compare::compare_recordings(*plain.reference, later))) {
    report.experiments.push_back({"with a different date", 1, Experiment::Outcome::kAgrees});
    return;
  }

  // This stands if --budget ends the trial.
  make_inconclusive(report, finding::BudgetEndedBeforeConfirming(),
                    finding::DiffersOnceOnAnotherDate());

  const Recording today = run_on(/*another_date=*/false, laboratory);
  compare::RecordingComparison comparison = compare::compare_recordings(today, later);
  if (!values_differ(comparison))
    return make_inconclusive(report, finding::MayFollowSpeed(), finding::DiffersUnderStillClock());
  const experiment::Proof proof = prover.prove(
      [&](bool another_date) {
        const Recording run = run_on(another_date, laboratory);
        if (!run.defect().empty()) return experiment::RunOutcome::kUnclear;
        return values_differ(compare::compare_recordings(today, run))
                   ? experiment::RunOutcome::kOdd
                   : experiment::RunOutcome::kUsual;
      },
      {1, 1});
  if (!proof.holds)
    return make_inconclusive(report, finding::RareCauseMayHaveShown(),
                             finding::VariesUnderFixedClock());
  report = std::move(comparison.report);
  report.headline = finding::DependsOnDate();
  const std::string differing = fmt::format("{} of {} differ", proof.with.odd, proof.with.runs);
  report.experiments.push_back(
      {"clock fixed", proof.without.runs + 1, Experiment::Outcome::kAgrees});
  report.experiments.push_back({"with a different date", proof.with.runs,
                                Experiment::Outcome::kCountedRuns, proof.with.odd});
  Cause& cause = report.causes.emplace_back(causes::new_cause(
      CauseId::kClock,
      fmt::format("{} runs with today's date agree; with a different date, {} from them",
                  proof.without.runs + 1, differing)));
  cause.proved = proof.holds;
  clock.locate(cause, {laboratory, laboratory.pins().all(), laboratory.pins().all()});
}

}  // namespace traindiff::commands
