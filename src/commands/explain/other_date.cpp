#include "commands/explain/other_date.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "causes/causes.hpp"
#include "causes/locators/locate.hpp"
#include "compare/runs/recording_comparison.hpp"
#include "formats/values/any_file.hpp"

namespace traindiff {
namespace {

// A date in the name of an output, or spelled out in its text, is not a difference of the training.
bool values_differ(const RecordingComparison& comparison) {
  const Report& report = comparison.report;
  const auto paired = std::count_if(report.differing.begin(), report.differing.end(),
                                    [](const TensorRow& row) { return row.a && row.b; });
  const auto words = std::count_if(report.scalars.begin(), report.scalars.end(), [](auto& row) {
    return row.outcome == ScalarRow::Outcome::kCounts && row.count == 0 && row.name != kWholeFile;
  });
  return comparison.divergence.differs() || paired > words;
}

Recording run_on(bool another_date, ProcessLaboratory& laboratory) {
  return laboratory.run({.pins = bit(Pin::kClock),
                         .words = {"probe=clock", another_date ? "vary=all" : "vary="},
                         .label = another_date ? "on another date" : "clock fixed",
                         .keeps_values = true});
}

}  // namespace

void try_another_date(Report& report, ProcessLaboratory& laboratory, Prover& prover) {
  const ProcessLaboratory::Series& plain = laboratory.series(0);
  if (plain.reference->notes("python").empty()) return;
  laboratory.begin_experiments(*plain.reference, *plain.latest);
  const Recording later = run_on(/*another_date=*/true, laboratory);
  if (!later.defect().empty()) {
    report.skipped.emplace_back("a run on another date, since the command fails then");
    return;
  }
  if (!values_differ(compare_recordings(*plain.reference, later))) {
    report.experiments.push_back({"on another date", 1, "agrees"});
    return;
  }

  // This stands if --budget ends the trial.
  report.verdict = Verdict::kInconclusive;
  report.headline = "the reruns agree, but a run on another date differs";
  report.error = "--budget ran out before that could be confirmed; give more time";

  const Recording today = run_on(/*another_date=*/false, laboratory);
  RecordingComparison comparison = compare_recordings(today, later);
  if (!values_differ(comparison)) {
    report.headline = "the reruns agree, but not with runs whose clock stands nearly still";
    report.error = "the result may follow the machine's speed; look for a time limit in the script";
    return;
  }
  const Proof proof = prover.prove(
      [&](bool another_date) {
        const Recording run = run_on(another_date, laboratory);
        if (!run.defect().empty()) return RunOutcome::kUnclear;
        return values_differ(compare_recordings(today, run)) ? RunOutcome::kOdd
                                                             : RunOutcome::kUsual;
      },
      {1, 1});
  if (!proof.holds) {
    report.headline = "the reruns agree, but further runs with a fixed clock do not";
    report.error = "a rare cause may have shown; try more --runs";
    return;
  }
  report = std::move(comparison.report);
  report.headline = "the reruns agree today, and differ on another date";
  const std::string differing = fmt::format("{} of {} differ", proof.with.odd, proof.with.runs);
  report.experiments.push_back({"clock fixed", proof.without.runs + 1, "all agree"});
  report.experiments.push_back({"on another date", proof.with.runs, differing});
  Cause& cause = report.causes.emplace_back(make_cause(
      "clock", fmt::format("{} runs on today's date agree; on another date, {} from them",
                           proof.without.runs + 1, differing)));
  cause.proved = proof.holds;
  locate(cause, Pin::kClock, bit(Pin::kClock), laboratory);
}

}  // namespace traindiff
