#include "commands/compare/exact.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "causes/diagnosis.hpp"
#include "compare/runs/resume_point.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff {
namespace {

using Words = std::vector<std::string>;

class ExactComparison {
 public:
  ExactComparison(Trials& trials, Words command_a, Words command_b)
      : trials_(trials), command_a_(std::move(command_a)), command_b_(std::move(command_b)) {}

  Report compare() {
    const Recording a = trials_.run(request_for(command_a_, "command A"));
    trials_.hold_latest();
    if (a.manifest().outcome.failed()) return failure(a, "command A", 1);
    Recording b = run_b(a);
    if (b.manifest().outcome.failed()) return failure(b, "command B", 2);

    const std::vector<std::string> left_out = align_resumes(b, a);
    RecordingComparison comparison = compare_recordings(a, b);
    add_findings(comparison, a, b);
    Report& report = comparison.report;
    report.skipped.insert(report.skipped.end(), left_out.begin(), left_out.end());
    if (report.verdict == Verdict::kDifferent && !comparison.drift_leads) {
      report.headline = "the two commands differ under profile " + report.profile;
      replay_a(comparison, a, b);
    }
    if (b_needs_files_of_a_) report.notes.emplace_back("B fails without the files that A made");
    if (!(a.defect() + b.defect()).empty())
      report.output_tail = output_tail(a.defect().empty() ? b : a, secrets());
    return std::move(report);
  }

 private:
  Settings secrets() const {
    return with_secrets_of(command_b_, request_for(command_a_, "").secrets());
  }

  RunRequest request_for(const Words& command, const std::string& label) const {
    RunRequest request = trials_.request();
    request.command = command;
    request.label = label;
    request.setup.interventions.emplace_back("resume");
    return request;
  }

  // B must not find A's checkpoint, or a script that resumes whenever it can would train no step.
  Recording run_b(const Recording& a) {
    RunRequest request = request_for(command_b_, "command B");
    request.plan.reference = a.folder();
    Recording b = trials_.run(request);
    const Outcome& outcome = b.manifest().outcome;
    if (!outcome.failed() || outcome.timed_out || !trials_.has_left_files(a) || b.steps() > 0)
      return b;
    Recording with_files = trials_.run(request, &a);
    b_needs_files_of_a_ = !with_files.manifest().outcome.failed();
    return with_files;
  }

  Report failure(const Recording& run, const std::string& name, int runs) const {
    Report report = failure_report(run, name, secrets());
    report.runs = runs;
    return report;
  }

  // The replay stores A's values where the two part. It is also the control: nothing can be blamed
  // on B if A does not repeat itself.
  void replay_a(RecordingComparison& comparison, const Recording& a, const Recording& b) {
    if (comparison.divergence.first.empty()) return;
    Report& report = comparison.report;
    const Moment moment = comparison.divergence.first.front().either().moment;
    RunRequest request = request_for(command_a_, "command A again");
    request.artifacts.clear();
    request.describes_files = false;
    request.plan.reference = b.folder();
    request.plan.store_final_values = false;
    if (moment.phase != Phase::kFinal) request.plan.step_limit = moment.step;
    trials_.wait_for_next_second();
    const Recording replay = trials_.run(request);
    if (!replay.defect().empty()) {
      report.warnings.push_back("a second run of A failed, so A may not even repeat itself: " +
                                replay.defect());
      return;
    }
    RecordingComparison control = compare_recordings(a, replay);
    const std::vector<Mismatch>& own = control.divergence.first;
    if (own.empty() || own.front().first_step > report.first_divergence->step) {
      if (!report.first_divergence->tensor.deviation) size_first_divergence(comparison, b, replay);
      // What varies between runs of one command is ruled out.
      std::stable_partition(report.causes.begin(), report.causes.end(), [](const Cause& cause) {
        return cause.id == "lost-state" || cause.id == "implementation";
      });
      report.notes.push_back(fmt::format("a second run of A repeats it bit for bit up to step {}",
                                         report.first_divergence->step.value_or(0)));
      return;
    }
    add_findings(control, a, replay);
    report.causes = std::move(control.report.causes);
    report.headline = fmt::format("the two commands differ, but so do two runs of A, from step {}",
                                  own.front().first_step.value_or(0));
    report.next = command_line_for("explain", request);
  }

  Trials& trials_;
  Words command_a_;
  Words command_b_;
  bool b_needs_files_of_a_ = false;
};

}  // namespace

Report compare_exactly(Trials& trials, const Words& command_a, const Words& command_b) {
  Report report = ExactComparison(trials, command_a, command_b).compare();
  report.launches = trials.launches();
  return report;
}

}  // namespace traindiff
