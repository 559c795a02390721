#include "commands/check/check.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "causes/causes.hpp"
#include "causes/diagnosis.hpp"
#include "causes/locators/op_trace.hpp"
#include "render/phrases.hpp"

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
  request.describes_files = false;
  request.plan = {.step_limit = comparison.divergence.first.front().either().moment.step,
                  .reference = later.folder(),
                  .store_final_values = false};
  if (!trace.empty()) request.setup.interventions = {trace};
  const Recording replay = trials.run(request);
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

class Checker {
 public:
  Checker(Trials& trials, int runs, std::optional<Recording>& first)
      : trials_(trials), runs_(runs), first_(first), request_(trials.request()) {}

  Report check() && {
    request_.label = fmt::format("run 1 of {}", runs_);
    Recording run = trials_.run(request_);
    if (run.manifest().outcome.failed()) return failure(run, 1);
    request_.plan.reference = run.folder();
    first_ = std::move(run);
    trials_.wait_for_next_second();
    Report report = second_run();
    for (int number = 3; number <= runs_ && report.verdict == Verdict::kIdentical; ++number)
      report = judge(rerun(number), number);
    if (report.verdict == Verdict::kIdentical && !leftover_note_.empty())
      report.notes.push_back(leftover_note_);
    return report;
  }

 private:
  Recording rerun(int number, const Recording* after = nullptr) {
    request_.label = fmt::format("run {} of {}", number, runs_);
    request_.plan.stale_byte = stale_byte_for(number);
    return trials_.run(request_, after);
  }

  // It starts on the files of the first, as a second run by hand would. If they could have made a
  // difference, or hidden one, it is run again without them.
  Report second_run() {
    const Recording on_top = rerun(2, &*first_);
    const ArtifactList& found = on_top.manifest().artifacts;
    if (!found.used_leftovers) return judge(on_top, 2);
    const bool is_put_off = was_put_off(*first_, on_top);
    if (on_top.manifest().outcome.failed() && !is_put_off) return failure(on_top, 2);
    const RecordingComparison with_files = compare_recordings(*first_, on_top);
    if (with_files.runs_agree && found.leftovers.empty() && !with_files.files.leans_on_leftovers)
      return judge(on_top, 2);

    const Recording afresh = rerun(2);
    Report report = judge(afresh, 2);
    if (report.verdict != Verdict::kIdentical) return report;
    // A failure that does not come back was not the files' doing.
    if (on_top.manifest().outcome.failed() && !rerun(2, &afresh).manifest().outcome.failed())
      return failure(on_top, 2);
    if (is_put_off) {
      leftover_note_ =
          on_top.manifest().outcome.failed()
              ? "the command fails if it finds the files of an earlier run"
              : "the command has nothing left to do if it finds the files of an earlier run";
    } else if (!with_files.runs_agree) {
      return blame_leftovers(on_top);
    }
    return report;
  }

  Report blame_leftovers(const Recording& on_top) {
    Report report = judge(on_top, 2);
    report.runs = 3;
    if (report.verdict != Verdict::kDifferent) return report;
    report.headline =
        "a run that finds the files of run 1 differs from it under profile " + report.profile;
    std::erase_if(report.causes, [](const Cause& cause) { return cause.id != "leftover-file"; });
    const std::vector<std::string>& read = on_top.manifest().artifacts.leftovers;
    if (report.causes.empty()) report.causes.push_back(make_cause("leftover-file", ""));
    report.causes.resize(1);
    report.causes.front().evidence = fmt::format(
        "a run that starts as run 1 did agrees with it; one that {} does not",
        read.empty() ? "finds its files" : "reads the " + listed(read) + " that it left");
    return report;
  }

  Report failure(const Recording& run, int number) const {
    Report report = failure_report(run, fmt::format("run {}", number), request_.secrets());
    report.runs = number;
    return report;
  }

  Report judge(const Recording& later, int number) {
    if (later.manifest().outcome.failed()) return failure(later, number);
    const Recording& first = *first_;
    RecordingComparison comparison = compare_recordings(first, later);
    Report& report = comparison.report;
    report.runs = number;
    add_findings(comparison, first, later);
    if (report.verdict == Verdict::kIdentical) report.headline = agreement_phrase(report);
    if (report.verdict == Verdict::kDifferent && !comparison.drift_leads) {
      report.headline =
          fmt::format("run {} differs from run 1 under profile {}", number, report.profile);
      replay_divergence(trials_, comparison, first, later);
      report.next = command_line_for("explain", trials_.request());
    }
    if (exit_status(report.verdict) == 2 && !(first.defect() + later.defect()).empty())
      report.output_tail = output_tail(first.defect().empty() ? later : first, request_.secrets());
    return std::move(report);
  }

  Trials& trials_;
  int runs_;
  std::optional<Recording>& first_;
  RunRequest request_;
  std::string leftover_note_;
};

}  // namespace

Report check(Trials& trials, int runs, std::optional<Recording>& first) {
  Report report = Checker(trials, runs, first).check();
  report.launches = trials.launches();
  return report;
}

}  // namespace traindiff
