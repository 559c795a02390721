#include "causes/diagnosis.hpp"

#include <algorithm>
#include <fstream>

#include "base/text.hpp"
#include "causes/evidence/assignments.hpp"
#include "causes/evidence/conditions.hpp"
#include "causes/evidence/evidence.hpp"
#include "causes/evidence/gpu_ops.hpp"
#include "causes/evidence/needs.hpp"
#include "causes/guesses.hpp"
#include "causes/locators/place.hpp"
#include "causes/lost_state.hpp"
#include "causes/replica_drift.hpp"
#include "compare/runs/resume_point.hpp"
#include "compare/runs/step_history.hpp"
#include "launch/recorded_run.hpp"
#include "launch/settings/frameworks.hpp"
#include "launch/settings/knobs.hpp"
#include "recording/layout.hpp"

namespace traindiff::causes {
namespace {

// A variable that is read at start does reach the processes started afterwards.
bool starts_training_later(const Recording& run, const note::Setenv& setting) {
  const std::vector<note::Training> trainers = run.notes<note::Training>();
  return std::any_of(trainers.begin(), trainers.end(), [&](const note::Training& trainer) {
    return trainer.python_started_ns > setting.time_ns;
  });
}

Finding warning_about(const note::Setenv& setting, const Recording& run) {
  const launch::Knob* knob = launch::find_knob(setting.name);
  if (knob == nullptr) return {};
  if (knob->is_read_at_start && !starts_training_later(run, setting))
    return finding::SetTooLate{setting.at.text(), knob->name};
  if (std::count(setting.started.begin(), setting.started.end(), knob->late_after) > 0)
    return finding::SetTooLate{setting.at.text(), knob->name, knob->late_after};
  if (!knob->flags && run.manifest().environment.contains(knob->name))
    return finding::OverridesVariable{setting.at.text(), knob->name};
  return {};
}

// Scripts turn on TF32 and cuDNN's autotuning wherever they run, and a CPU has neither.
bool is_idle_switch(const std::string& name, const Recording& run) {
  const launch::Knob* knob = launch::find_knob(name);
  return knob != nullptr && std::count(knob->needs.begin(), knob->needs.end(), "cuda") > 0 &&
         !uses(run, {"cuda"}) && !uses(run, {"rocm"});
}

bool was_launched_deterministic(const Recording& run) {
  const Settings& switches = run.manifest().switches;
  return switches.contains("torch.deterministic") && switches.at("torch.deterministic") == "on";
}

void add_leanings(const Recording& run, Report& report) {
  using What = note::Unordered::What;
  for (const auto& draw : run.notes<note::Unseeded>()) {
    const launch::Framework* framework = launch::find_framework(draw.generator);
    if (!draw.pinned || framework == nullptr) continue;
    report.leaned_on.add(finding::LeansOnSeed{framework->title, draw.at.text()});
    report.rests_on_our_seed = true;
  }
  const auto hashing = unordered_code(run, {What::kSet, What::kObjects, What::kHash});
  if (!hashing.empty() && run.manifest().pinned.contains("PYTHONHASHSEED"))
    report.leaned_on.add(
        finding::LeansOnHashSeed{hashing.front().at.text(), hashing.front().what == What::kHash});
  if (was_launched_deterministic(run) && !run.has<note::AsksDeterministic>())
    report.leaned_on.add_names<finding::LeansOnDeterministicMode>(
        ops_needing_deterministic_mode(run));
}

// Deterministic mode fills new memory with NaN, which turns this fault into equal, useless runs.
void explain_nans(const Recording& recording, Report& report) {
  for (const Training& training : recording.trainings()) {
    if (training.nans.empty() || training.nans.front().moment.phase != Phase::kInitial) continue;
    const std::string& name = training.nans.front().tensor.name;
    std::string evidence = name + " contains NaN before the first update";
    if (switch_of(recording, "torch.deterministic") != "off" &&
        switch_of(recording, "torch.fill_uninitialized") == "on") {
      evidence += "; PyTorch's deterministic mode fills uninitialised memory with NaN";
    }
    report.causes.push_back(placed(new_cause(CauseId::kUninitialisedMemory, evidence),
                                   origin_of(recording, name), recording));
    return;
  }
}

// PyTorch and LibTorch tell of a refusal only in words: "<op> does not have a deterministic
// implementation".
std::string refused_op(const Recording& run) {
  constexpr std::string_view kRefusal = " does not have a deterministic implementation";
  std::ifstream output(layout::output(run.folder()));
  for (std::string line; std::getline(output, line);) {
    const size_t end = line.find(kRefusal);
    if (end == std::string::npos || line.find("Warning") < end) continue;
    const size_t colon = line.rfind(": ", end);
    const size_t start = colon == std::string::npos ? 0 : colon + 2;
    return std::string(trimmed(line.substr(start, end - start)));
  }
  return "";
}

}  // namespace

Findings warnings_of(const Recording& recording) {
  Findings warnings;
  warnings.add_quoted(recording.manifest().warnings);
  for (const auto& setting : lasting_assignments(recording))
    warnings.add(warning_about(setting, recording));
  for (const auto& read_back : recording.notes<note::Switches>()) {
    for (const auto& [name, wanted] : recording.manifest().switches) {
      const auto actual = read_back.entries.find(name);
      if (actual != read_back.entries.end() && actual->second != wanted &&
          !is_idle_switch(name, recording))
        warnings.add(finding::OverridesSwitch{name, wanted, actual->second});
    }
  }
  for (const auto& warning : recording.notes<note::Warning>())
    warnings.add(finding::Quoted{warning.text});
  return warnings;
}

void add_findings(compare::RecordingComparison& comparison, const Recording& a,
                  const Recording& b) {
  Report& report = comparison.report;
  for (const Recording* recording : {&a, &b}) {
    report.warnings.add(warnings_of(*recording));
    if (!recording->manifest().marked) report.logs.push_back(recording->output());
  }
  const Divergence first = report.first_divergence.value_or(Divergence());
  if (const auto resume =
          compare::find_resume_point(a, b, first.tensor.rank, first.step.value_or(INT64_MAX)))
    report.resumed_after = resume->step;
  report.history = compare::history_of(a, b, report.differing);
  add_changes_table(report, {conditions_of(a), conditions_of(b)}, "A", "B", /*brief=*/0);
  if (report.verdict == Verdict::kIdentical) {
    add_leanings(a, report);
    report.headline = finding::RunsAgree{report.runs, scope_of(report)};
  }
  if (report.verdict == Verdict::kInconclusive) explain_nans(a, report);
  if (report.verdict != Verdict::kDifferent) return;
  report.causes = causes_of(comparison, a, b);
  // Without steps, the symptom is only that files differ.
  if (report.causes.empty() && a.steps() > 0)
    report.notes.add(finding::Quoted{Evidence(a, b, comparison).symptom()});
}

void add_drift_cause(const compare::RecordingComparison& comparison, std::vector<Cause>& causes) {
  const auto is_drift = [](const Cause& cause) { return cause.id == CauseId::kReplicaDrift; };
  if (!comparison.drift || std::any_of(causes.begin(), causes.end(), is_drift)) return;
  const bool comes_first = comparison.drift_leads && (causes.empty() || !causes.front().proved);
  causes.insert(comes_first ? causes.begin() : causes.end(), drift_cause(*comparison.drift));
}

std::vector<Cause> causes_of(const compare::RecordingComparison& comparison, const Recording& a,
                             const Recording& b) {
  std::vector<Cause> causes;
  if (!comparison.runs_agree) causes = likely_causes(Evidence(a, b, comparison));
  // One run's odd rank spoils the others' gradients, which the rules would take for a kernel's
  // work.
  if (comparison.drift_leads && !comparison.drifts_in_both)
    std::erase_if(causes, [](const Cause& cause) { return !is_about_conditions(cause); });
  if (std::vector<Cause> lost = lost_state_causes(comparison, a, b); !lost.empty()) {
    // That the commands differ, and that one read a checkpoint, is what a resume means.
    std::copy_if(causes.begin(), causes.end(), std::back_inserter(lost), [](const Cause& cause) {
      return is_about_conditions(cause) && cause.id != CauseId::kImplementation;
    });
    causes = std::move(lost);
  }
  add_drift_cause(comparison, causes);
  return causes;
}

Report failure_report(const Recording& run, const std::string& label, const Settings& environment) {
  const Manifest& manifest = run.manifest();
  Report report{.profile = manifest.profile, .steps = run.steps()};
  report.reason = finding::Incomplete{label, run.defect(), run.steps()};
  if (manifest.outcome.failed())
    report.reason = finding::RunFailed{label, manifest.outcome.description(), run.steps(),
                                       manifest.outcome.timed_out ? "" : run.lost_ranks()};
  report.warnings = warnings_of(run);
  report.output_tail = launch::output_tail(run, environment);
  report.logs = {layout::output(run.folder())};

  const std::string op = manifest.outcome.timed_out ? "" : refused_op(run);
  if (op.empty()) return report;
  report.verdict = Verdict::kInconclusive;
  report.headline = finding::OpRefused{op};
  Cause cause = new_cause(
      CauseId::kParallelKernel,
      "PyTorch has no deterministic kernel for this op, so its result can change from run to run");
  cause.summary = "an op has no deterministic implementation";
  cause.op = op;
  cause.fix =
      "replace the op; or test whether it really varies, with --set torch.deterministic=warn";
  for (const auto& exception : run.notes<note::Exception>()) place_at(cause, exception.at, run);
  report.causes.push_back(std::move(cause));
  return report;
}

}  // namespace traindiff::causes
