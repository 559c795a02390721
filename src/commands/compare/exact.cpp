#include "commands/compare/exact.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "causes/carried_state.hpp"
#include "causes/diagnosis.hpp"
#include "compare/runs/resume_point.hpp"
#include "experiment/known.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff::commands {
namespace {

using CommandLine = std::vector<std::string>;

class ExactComparison {
 public:
  ExactComparison(experiment::Trials& trials, CommandLine command_a, CommandLine command_b)
      : trials_(trials), command_a_(std::move(command_a)), command_b_(std::move(command_b)) {}

  Report compare() {
    trials_.progress().plan("running both commands", 2);
    const Recording a = trials_.run(request_for(command_a_, "command A"));
    trials_.hold_latest();
    if (a.manifest().outcome.failed()) return failure(a, "command A", 1);
    Recording b = run_b(a);
    if (b.manifest().outcome.failed()) return failure(b, "command B", 2);

    const Findings left_out = compare::align_resumes(b, a);
    compare::RecordingComparison comparison = compare::compare_recordings(a, b);
    causes::add_findings(comparison, a, b);
    Report& report = comparison.report;
    report.skipped.add(left_out);
    if (report.verdict == Verdict::kDifferent && !comparison.drift_leads) {
      report.headline = finding::CommandsDiffer{report.profile};
      trials_.progress().estimate("checking that A is reproducible", 1);
      trials_.progress().know(experiment::known_from(report));
      if (replay_a(comparison, a, b) && !b_needs_files_of_a_)
        causes::prove_lost_state(report, trials_, request_for(command_b_, ""), a, b);
    }
    if (b_needs_files_of_a_) report.notes.add(finding::NeedsFilesOfA());
    if (!(a.defect() + b.defect()).empty())
      report.output_tail = launch::output_tail(a.defect().empty() ? b : a, secrets());
    return std::move(report);
  }

 private:
  Settings secrets() const {
    return launch::with_secrets_of(command_b_, request_for(command_a_, "").secrets());
  }

  launch::RunRequest request_for(const CommandLine& command, const std::string& label) const {
    launch::RunRequest request = trials_.request();
    request.command = command;
    request.label = label;
    request.setup.requests.add(request::Resume());
    return request;
  }

  // B must not find A's checkpoint, or a script that resumes whenever it can would train no step.
  Recording run_b(const Recording& a) {
    launch::RunRequest request = request_for(command_b_, "command B");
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
    Report report = causes::failure_report(run, name, secrets());
    report.runs = runs;
    return report;
  }

  // The replay stores A's values where the two part. It is also the control: nothing can be blamed
  // on B if A does not repeat itself. True if it does.
  bool replay_a(compare::RecordingComparison& comparison, const Recording& a, const Recording& b) {
    if (comparison.divergence.first.empty()) return false;
    Report& report = comparison.report;
    const Moment moment = comparison.divergence.first.front().either().moment;
    launch::RunRequest request = request_for(command_a_, "command A again");
    request.artifacts.clear();
    request.describes_files = false;
    request.plan.reference = b.folder();
    request.plan.store_final_values = false;
    request.plan.sought = compare::sought_in_replay(report, a, b);
    if (moment.phase != Phase::kFinal) request.plan.step_limit = moment.step;
    trials_.wait_for_next_second();
    const Recording replay = trials_.run(request);
    if (!replay.defect().empty()) {
      report.warnings.add(finding::ControlFailed{replay.defect()});
      return false;
    }
    compare::size_sought(report, a, b, replay);
    compare::RecordingComparison control = compare::compare_recordings(a, replay);
    const std::vector<compare::Mismatch>& own = control.divergence.first;
    if (own.empty() || own.front().first_step > report.first_divergence->step) {
      if (!report.first_divergence->tensor.deviation)
        compare::size_first_divergence(comparison, b, replay);
      // What varies between runs of one command is ruled out.
      std::stable_partition(report.causes.begin(), report.causes.end(), [](const Cause& cause) {
        return cause.id == CauseId::kLostState || cause.id == CauseId::kImplementation;
      });
      report.notes.add(finding::ControlRepeats{report.first_divergence->step.value_or(0)});
      return true;
    }
    causes::add_findings(control, a, replay);
    report.causes = std::move(control.report.causes);
    report.headline = finding::ControlDiffers{own.front().first_step.value_or(0)};
    report.next = finding::Quoted{launch::command_line_for("explain", request)};
    return false;
  }

  experiment::Trials& trials_;
  CommandLine command_a_;
  CommandLine command_b_;
  bool b_needs_files_of_a_ = false;
};

}  // namespace

Report compare_exactly(experiment::Trials& trials, const CommandLine& command_a,
                       const CommandLine& command_b) {
  Report report;
  try {
    report = ExactComparison(trials, command_a, command_b).compare();
  } catch (const experiment::BudgetSpent&) {
    make_inconclusive(report, finding::BudgetEndedBeforeBothSides());
  }
  report.launches = trials.launches();
  return report;
}

}  // namespace traindiff::commands
