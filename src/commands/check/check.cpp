#include "commands/check/check.hpp"

#include <fmt/core.h>

#include <utility>
#include "base/text.hpp"
#include "causes/definition.hpp"
#include "causes/diagnosis.hpp"
#include "causes/first_layer.hpp"
#include "experiment/cold_start.hpp"
#include "experiment/known.hpp"

namespace traindiff::commands {
namespace {

// What the agent should trace to give the best guess a line, if it has none.
RequestList trace_for(const Report& report) {
  if (report.causes.empty() || !report.causes.front().file.empty()) return {};
  const Cause& guess = report.causes.front();
  const auto trace = causes::definition_of(guess.id).trace;
  return trace != nullptr ? trace(guess, *report.first_divergence->step) : RequestList();
}

// The first run stored no values where the runs part, since nobody knew where that would be. One
// replay gets them and those of its frozen tensors, and traces that step.
void replay_divergence(experiment::Trials& trials, compare::RecordingComparison& comparison,
                       const Recording& first, const Recording& later) {
  Report& report = comparison.report;
  if (comparison.divergence.first.empty()) return;
  const bool is_at_a_step = !report.first_divergence->at_exit;
  const RequestList trace = is_at_a_step ? trace_for(report) : RequestList();
  const bool lacks_size = is_at_a_step && !report.first_divergence->tensor.deviation;
  std::map<Digest, Digest> sought = compare::sought_in_replay(report, first, later);
  if (!lacks_size && trace.empty() && sought.empty()) return;
  const int64_t step = is_at_a_step ? *report.first_divergence->step : 0;
  launch::RunRequest request = trials.request();
  request.label = fmt::format("rerun to step {}", step);
  request.artifacts.clear();
  request.describes_files = false;
  request.plan = {
      .step_limit = is_at_a_step ? comparison.divergence.first.front().either().moment.step : 0,
      .reference = later.folder(),
      .store_final_values = false,
      .sought = std::move(sought)};
  request.setup.requests = trace;
  const Recording replay = trials.run(request);
  if (lacks_size) compare::size_first_divergence(comparison, later, replay);
  compare::size_sought(report, first, later, replay);

  // The size of the first difference is evidence too.
  const Cause traced = trace.empty() ? Cause() : report.causes.front();
  report.causes = causes::causes_of(comparison, first, later);
  for (Cause& cause : report.causes) {
    if (!trace.empty() && causes::is_same_cause(cause, traced))
      causes::definition_of(cause.id).read_trace(cause, replay, step);
  }
}

class Checker {
 public:
  Checker(experiment::Trials& trials, launch::RunRequest request, int runs,
          std::optional<Recording>& first)
      : trials_(trials), runs_(runs), first_(first), request_(std::move(request)) {}

  Report check() && {
    trials_.progress().plan("checking", runs_);
    request_.label = "run 1";
    Recording run = trials_.run(request_);
    if (run.manifest().outcome.failed()) return failure(run, 1);
    request_.plan.reference = run.folder();
    first_ = std::move(run);
    trials_.wait_for_next_second();
    Report report = second_run();
    for (int number = 3; number <= runs_ && report.verdict == Verdict::kIdentical; ++number) {
      trials_.progress().plan("checking", runs_ - number + 1);
      trials_.progress().know(fmt::format("{} runs agree", number - 1));
      report = judge(rerun(number), number);
    }
    if (report.verdict == Verdict::kIdentical) report.notes.add(leftover_note_);
    return report;
  }

 private:
  Recording rerun(int number, const Recording* after = nullptr) {
    request_.label = fmt::format("run {}", number);
    if (std::exchange(latest_number_, number) == number)
      request_.label += after == nullptr ? " again, without the files of run 1" : " again";
    request_.plan.stale_byte = stale_byte_for(number);
    launch::RunRequest request = request_;
    // Further reruns would only compile the same again, unless the last one timed something.
    if ((number == 2 || has_tuned_) && experiment::wants_cold_rerun(*first_, request.setup))
      request.setup.requests.add(request::Cold());
    Recording run = trials_.run(request, after);
    has_tuned_ = run.has<note::Tuned>();
    return run;
  }

  // It starts on the files of the first, as a second run by hand would. If they could have made a
  // difference, or hidden one, it is run again without them.
  Report second_run() {
    const Recording on_top = rerun(2, &*first_);
    const ArtifactList& found = on_top.manifest().artifacts;
    if (!found.used_leftovers) return judge(on_top, 2);
    const bool is_put_off = experiment::was_put_off(*first_, on_top);
    if (on_top.manifest().outcome.failed() && !is_put_off) return failure(on_top, 2);
    const compare::RecordingComparison with_files = compare::compare_recordings(*first_, on_top);
    if (with_files.runs_agree && found.leftovers.empty() && !with_files.files.leans_on_leftovers)
      return judge(on_top, 2);

    const Recording afresh = rerun(2);
    Report report = judge(afresh, 2);
    if (report.verdict != Verdict::kIdentical) return report;
    // A failure that does not come back was not the files' doing.
    if (on_top.manifest().outcome.failed() && !rerun(2, &afresh).manifest().outcome.failed())
      return failure(on_top, 2);
    if (is_put_off) {
      leftover_note_ = finding::PutOffByLeftovers{on_top.manifest().outcome.failed()};
    } else if (!with_files.runs_agree) {
      return blame_leftovers(on_top);
    }
    return report;
  }

  Report blame_leftovers(const Recording& on_top) {
    Report report = judge(on_top, 2);
    report.runs = 3;
    if (report.verdict != Verdict::kDifferent) return report;
    report.headline = finding::LeftoversChangeRun{report.profile};
    std::erase_if(report.causes,
                  [](const Cause& cause) { return cause.id != CauseId::kLeftoverFile; });
    const std::vector<std::string>& read = on_top.manifest().artifacts.leftovers;
    if (report.causes.empty()) report.causes.push_back(causes::new_cause(CauseId::kLeftoverFile));
    report.causes.resize(1);
    report.causes.front().evidence = fmt::format(
        "a rerun from the original files agrees with run 1; a rerun that {} does not",
        read.empty() ? "finds the files of run 1" : "reads " + listed(read) + " from run 1");
    return report;
  }

  Report failure(const Recording& run, int number) const {
    Report report = causes::failure_report(run, fmt::format("run {}", number), request_.secrets());
    report.runs = number;
    return report;
  }

  Report judge(const Recording& later, int number) {
    if (later.manifest().outcome.failed()) return failure(later, number);
    const Recording& first = *first_;
    compare::RecordingComparison comparison = compare::compare_recordings(first, later);
    Report& report = comparison.report;
    report.runs = number;
    causes::add_findings(comparison, first, later);

    if (report.verdict == Verdict::kDifferent && !comparison.drift_leads) {
      report.headline = finding::RerunDiffers{number, report.profile};
      trials_.progress().estimate("examining the difference", 1);
      trials_.progress().know(experiment::known_from(report));
      replay_divergence(trials_, comparison, first, later);
      if (causes::Evidence(first, later, comparison).differing(Kind::kBatch) == nullptr)
        causes::find_first_layer(report, trials_, request_.setup, request_.setup);
      report.next = finding::Quoted{launch::command_line_for("explain", trials_.request())};
    }
    if (exit_status(report.verdict) == 2 && !(first.defect() + later.defect()).empty())
      report.output_tail =
          launch::output_tail(first.defect().empty() ? later : first, request_.secrets());
    return std::move(report);
  }

  experiment::Trials& trials_;
  int runs_;
  std::optional<Recording>& first_;
  launch::RunRequest request_;
  Finding leftover_note_;
  bool has_tuned_ = false;
  int latest_number_ = 1;
};

}  // namespace

Report check(experiment::Trials& trials, int runs, std::optional<Recording>& first,
             bool stores_frozen) {
  launch::RunRequest request = trials.request();
  request.plan.store_frozen_values = stores_frozen;
  Report report = Checker(trials, std::move(request), runs, first).check();
  report.launches = trials.launches();
  return report;
}

}  // namespace traindiff::commands
