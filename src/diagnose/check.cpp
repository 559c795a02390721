#include "diagnose/check.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/findings.hpp"
#include "diagnose/leftovers.hpp"
#include "diagnose/op_trace.hpp"
#include "report/phrases.hpp"

namespace traindiff {
namespace {

// The last line that starts to draw from the traced generator in the step that differs.
void place_at_draw(Cause& cause, const Recording& traced, int64_t step) {
  for (const Note* draw : traced.notes("source")) {
    if (draw->integer("step") == std::max<int64_t>(step - 1, 0)) place_at(cause, *draw, traced);
  }
}

// What the agent should trace to give the best guess a line, if it has none.
std::string trace_for(const Report& report) {
  if (report.causes.empty() || !report.causes.front().file.empty()) return "";
  const Cause& cause = report.causes.front();
  if (cause.id == "parallel-kernel") return fmt::format("ops={}", *report.first_divergence->step);
  for (const char* generator : {"torch", "numpy", "python"}) {
    if (cause.summary.starts_with(generator_phrase(generator)))
      return fmt::format("draws={}", generator);
  }
  return "";
}

// A replay stops early, so what it writes must not take the place of the finished runs' files.
Recording run_beside_outputs(Trials& trials, const RunRequest& request,
                             std::initializer_list<const Recording*> finished, Report& report) {
  Leftovers outputs(trials.folder());
  for (const Recording* run : finished) outputs.learn_from(*run);
  const std::set<fs::path> made = outputs.paths();
  Recording replay = outputs.run_afresh(trials, request);
  outputs.move_out_all_but(made);
  std::vector<std::string> rewritten;
  for (const Note* write : replay.notes("write")) {
    const fs::path path = (*write)["path"];
    if (write->integer("changed") != -1 && !outputs.paths().contains(path) &&
        fs::is_regular_file(path))
      add_once(rewritten, path.lexically_proximate(replay.manifest().directory));
  }
  if (!rewritten.empty()) {
    report.notes.push_back(fmt::format("{} was last written by a replay that stopped at step {}",
                                       listed(rewritten), replay.steps()));
  }
  return replay;
}

// The first run stored no values where the runs part, since nobody knew where that would be. One
// replay gets them, and traces that step.
void replay_divergence(Trials& trials, RecordingComparison& comparison, const Recording& first,
                       const Recording& later) {
  Report& report = comparison.report;
  if (comparison.divergence.first.empty() || report.first_divergence->at_exit) return;
  const std::string trace = trace_for(report);
  if (report.first_divergence->tensor.deviation && trace.empty()) return;
  const int64_t step = *report.first_divergence->step;
  RunRequest request = trials.request();
  request.label = fmt::format("replay to step {}", step);
  request.artifacts.clear();
  request.plan = {.step_limit = comparison.divergence.first.front().either().moment.step,
                  .reference = later.folder(),
                  .store_final_values = false};
  if (!trace.empty()) request.pins.interventions = {trace};
  const Recording replay = run_beside_outputs(trials, request, {&first, &later}, report);
  if (!report.first_divergence->tensor.deviation) size_first_divergence(comparison, later, replay);

  // The size of the first difference is evidence too.
  const std::string traced_cause = trace.empty() ? "" : report.causes.front().summary;
  report.causes = causes_of(comparison, first, later);
  for (Cause& cause : report.causes) {
    if (cause.summary != traced_cause) continue;
    place_at_varying_op(cause, replay, step);
    place_at_draw(cause, replay, step);
  }
}

Report compare_with_first(Trials& trials, const Recording& first, const Recording& later,
                          int number) {
  RecordingComparison comparison = compare_recordings(first, later);
  Report& report = comparison.report;
  report.runs = number;
  add_findings(comparison, first, later);
  if (report.verdict == Verdict::kIdentical) report.headline = agreement_phrase(report);
  if (report.verdict == Verdict::kDifferent && !comparison.drift_leads) {
    report.headline =
        fmt::format("run {} differs from run 1 under profile {}", number, report.profile);
    replay_divergence(trials, comparison, first, later);
    report.next = command_line_for("explain", trials.request());
  }
  if (const std::vector<std::string> files = files_handed_on(first, later); !files.empty()) {
    if (report.verdict == Verdict::kIdentical) {
      report.leaned_on.push_back(listed(files) +
                                 ", which the first run made and the later ones read");
    } else if (report.verdict == Verdict::kDifferent && !comparison.runs_agree) {
      report.notes.push_back("run 1 created " + listed(files) +
                             "; remove that first, so that explain starts as run 1 did");
    }
  }
  if (exit_status(report.verdict) == 2 && !(first.defect() + later.defect()).empty()) {
    report.output_tail =
        output_tail(first.defect().empty() ? later : first, trials.request().secrets());
  }
  return std::move(report);
}

}  // namespace

Report check(Trials& trials, int runs, std::optional<Recording>& first) {
  RunRequest request = trials.request();
  Report report;
  for (int number = 1; number <= runs; ++number) {
    request.label = fmt::format("run {} of {}", number, runs);
    if (first) request.plan.stale_byte = stale_byte_for(number);
    Recording run = trials.run(request);
    if (run.manifest().outcome.failed()) {
      report = failure_report(run, fmt::format("run {}", number), request.secrets());
      report.runs = number;
      break;
    }
    if (!first) {
      request.plan.reference = run.folder();
      first = std::move(run);
      trials.wait_for_next_second();
      continue;
    }
    report = compare_with_first(trials, *first, run, number);
    if (report.verdict != Verdict::kIdentical) break;
  }
  report.launches = trials.launches();
  return report;
}

}  // namespace traindiff
