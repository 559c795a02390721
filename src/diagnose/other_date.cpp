#include "diagnose/other_date.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compare/recording_comparison.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/locate.hpp"

namespace traindiff {
namespace {

// Chance sorts twelve runs into two such groups once in 924 times, which meets the search's level.
constexpr int kRunsOnEachDate = 6;

// A date in the name of an output, or in a log, is not a difference of the training.
bool values_differ(const RecordingComparison& comparison) {
  const std::vector<TensorRow>& rows = comparison.report.differing;
  return comparison.divergence.differs() ||
         std::any_of(rows.begin(), rows.end(),
                     [](const TensorRow& row) { return row.deviation.has_value(); });
}

Recording run_on(bool another_date, ProcessLaboratory& laboratory) {
  return laboratory.run({.pins = bit(Pin::kClock),
                         .words = {"probe=clock", another_date ? "vary=all" : "vary="},
                         .label = another_date ? "on another date" : "clock fixed",
                         .keeps_values = true});
}

}  // namespace

void try_another_date(Report& report, ProcessLaboratory& laboratory) {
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
  for (int runs = 1; runs < kRunsOnEachDate; ++runs) {
    if (departure_of(today, run_on(/*another_date=*/false, laboratory)) != 0U ||
        departure_of(later, run_on(/*another_date=*/true, laboratory)) != 0U) {
      report.headline = "the reruns agree, but further runs with a fixed clock do not";
      report.error = "a rare cause may have shown; try more --runs";
      return;
    }
  }
  report = std::move(comparison.report);
  report.headline = "the reruns agree today, and differ on another date";
  report.experiments.push_back({"clock fixed", kRunsOnEachDate, "all agree"});
  report.experiments.push_back({"on another date", kRunsOnEachDate, "all give one other result"});
  Cause& cause = report.causes.emplace_back(make_cause(
      "clock",
      fmt::format("{0} runs on today's date agree; {0} on another date agree, and differ from them",
                  kRunsOnEachDate)));
  cause.proved = true;
  locate(cause, Pin::kClock, bit(Pin::kClock), laboratory);
}

}  // namespace traindiff
