#include "causes/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "base/text.hpp"
#include "causes/causes.hpp"
#include "causes/drift_cause.hpp"
#include "causes/evidence/conditions.hpp"
#include "causes/evidence/evidence.hpp"
#include "causes/lost_state.hpp"
#include "compare/runs/step_history.hpp"
#include "launch/recorded_run.hpp"
#include "launch/settings/knobs.hpp"
#include "recording/layout.hpp"
#include "render/phrases.hpp"

namespace traindiff {
namespace {

std::string value_of(const Settings& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? "" : found->second;
}

// A variable that is read at start does reach the processes started afterwards.
bool starts_training_later(const Recording& recording, const Note& setting) {
  const std::vector<const Note*> trainers = recording.notes("training");
  return std::any_of(trainers.begin(), trainers.end(), [&](const Note* trainer) {
    return trainer->integer("python_started_ns") > setting.integer("time_ns");
  });
}

std::string setenv_warning(const Recording& recording, const Note& note) {
  const Knob* knob = find_knob(note["name"]);
  if (knob == nullptr) return "";
  const std::vector<std::string> started = split(note["started"], ' ');
  const std::string act = fmt::format("{} sets {}", note.site(), knob->name);
  if (knob->read == "start" && !starts_training_later(recording, note)) {
    return act + " too late: it is read when the process starts, so set it outside the script";
  }
  if (std::count(started.begin(), started.end(), knob->late_after) > 0) {
    return fmt::format("{} too late: {} has already started, so set it before", act,
                       knob->late_after);
  }
  if (note["changed"] == "true" && recording.manifest().environment.contains(knob->name)) {
    return act + ", which overrides the value that it was launched with";
  }
  return "";
}

std::vector<std::string> leanings_of(const Recording& recording) {
  const Manifest& manifest = recording.manifest();
  std::vector<std::string> leanings;
  for (const Note* note : recording.notes("unseeded")) {
    if ((*note)["pinned"] != "true") continue;
    add_once(leanings, fmt::format("the launcher's seed: {} is used {}",
                                   generator_phrase((*note)["generator"]),
                                   note->site().empty() ? "and the script never seeds it"
                                                        : "before " + note->site() + " seeds it"));
  }
  for (const Note* note : recording.notes("unordered")) {
    if ((*note)["what"] == "listing" || (*note)["what"] == "id" ||
        !manifest.pinned.contains("PYTHONHASHSEED"))
      continue;
    leanings.push_back(
        fmt::format("perhaps the launcher's PYTHONHASHSEED: {} {}", note->site(),
                    (*note)["what"] == "hash" ? "calls hash()" : "goes through a set"));
    break;
  }
  const bool script_asks = !recording.notes("asks-deterministic").empty();
  if (value_of(manifest.switches, "torch.deterministic") == "on" && !script_asks &&
      !recording.notes("switches").empty()) {
    leanings.emplace_back(
        "perhaps PyTorch's deterministic mode, which only the launcher turned on");
  }
  return leanings;
}

// Deterministic mode fills new memory with NaN, which turns this fault into equal, useless runs.
void explain_nans(const Recording& recording, Report& report) {
  for (const Training& training : recording.trainings()) {
    if (training.nans.empty() || training.nans.front().moment.phase != Phase::kInitial) continue;
    const std::string& name = training.nans.front().tensor.name;
    std::string evidence = name + " holds NaN before the first update";
    if (value_of(recording.manifest().switches, "torch.deterministic") == "on") {
      evidence += "; deterministic mode fills memory that was never written with NaN";
    }
    Cause& cause = report.causes.emplace_back(make_cause("uninitialised-memory", evidence));
    if (const Note* origin = origin_of(recording, name)) place_at(cause, *origin, recording);
    return;
  }
}

// It rests on what the runs were given, and not on where they part.
bool is_about_setup(const Cause& cause) {
  return cause.id == "environment" || cause.id == "software" || cause.id == "hardware" ||
         cause.id == "implementation";
}

// PyTorch and LibTorch both say "<op> does not have a deterministic implementation".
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

std::vector<std::string> warnings_of(const Recording& recording) {
  std::vector<std::string> warnings = recording.manifest().warnings;
  for (const Note* note : recording.notes("setenv")) {
    if (const std::string text = setenv_warning(recording, *note); !text.empty())
      add_once(warnings, text);
  }
  for (const Note* note : recording.notes("switches")) {
    for (const auto& [name, wanted] : recording.manifest().switches) {
      const std::string& actual = (*note)[name];
      if (actual.empty() || actual == wanted) continue;
      add_once(warnings, fmt::format("the script overrode {}: it was launched {} and ran {}", name,
                                     wanted, actual));
    }
  }
  for (const Note* note : recording.notes("warning")) add_once(warnings, (*note)["text"]);
  return warnings;
}

void add_findings(RecordingComparison& comparison, const Recording& a, const Recording& b) {
  Report& report = comparison.report;
  for (const Recording* recording : {&a, &b}) {
    for (const std::string& warning : warnings_of(*recording)) add_once(report.warnings, warning);
    if (!recording->manifest().marked) report.logs.push_back(recording->output());
  }
  report.history = history_of(a, b, report.differing);
  add_changes_table(report, {conditions_of(a), conditions_of(b)}, "A", "B", /*brief=*/0);
  if (report.verdict == Verdict::kIdentical) {
    report.leaned_on = leanings_of(a);
    const std::vector<const Note*> unseeded = a.notes("unseeded");
    report.rests_on_our_seed = std::any_of(unseeded.begin(), unseeded.end(), [](const Note* note) {
      return (*note)["pinned"] == "true";
    });
    report.headline = agreement_phrase(report);
  }
  if (report.verdict == Verdict::kInconclusive) explain_nans(a, report);
  if (report.verdict != Verdict::kDifferent) return;
  report.causes = causes_of(comparison, a, b);
  if (report.causes.empty()) report.notes.push_back(Evidence(a, b, comparison).symptom());
}

void add_drift_cause(const RecordingComparison& comparison, std::vector<Cause>& causes) {
  const auto is_drift = [](const Cause& cause) { return cause.id == "replica-drift"; };
  if (!comparison.drift || std::any_of(causes.begin(), causes.end(), is_drift)) return;
  const bool comes_first = comparison.drift_leads && (causes.empty() || !causes.front().proved);
  causes.insert(comes_first ? causes.begin() : causes.end(), drift_cause(*comparison.drift));
}

std::vector<Cause> causes_of(const RecordingComparison& comparison, const Recording& a,
                             const Recording& b) {
  std::vector<Cause> causes;
  if (!comparison.runs_agree) causes = likely_causes(Evidence(a, b, comparison));
  // One run's odd rank spoils the others' gradients, which the rules would take for a kernel's
  // work.
  if (comparison.drift_leads && !comparison.drifts_in_both)
    std::erase_if(causes, [](const Cause& cause) { return !is_about_setup(cause); });
  if (std::vector<Cause> lost = lost_state_causes(comparison, a, b); !lost.empty()) {
    // That the commands differ, and that one read a checkpoint, is what a resume means.
    std::copy_if(causes.begin(), causes.end(), std::back_inserter(lost), [](const Cause& cause) {
      return is_about_setup(cause) && cause.id != "implementation";
    });
    causes = std::move(lost);
  }
  add_drift_cause(comparison, causes);
  return causes;
}

Report diff_recordings(const fs::path& a, const fs::path& b, const CompareOptions& options) {
  for (const fs::path& path : {a, b}) {
    if (is_recording(path)) continue;
    throw Error(fmt::format("{} {}; a recording can only be compared with another", path.string(),
                            fs::exists(path) ? "is not a recording" : "does not exist"));
  }
  const Recording first(a);
  const Recording second(b);
  RecordingComparison comparison = compare_recordings(first, second, options);
  add_findings(comparison, first, second);
  comparison.report.history =
      history_of(first, second, comparison.report.differing, options.filter);
  if (fs::equivalent(a, b))
    comparison.report.warnings.emplace_back("both sides are the same recording");
  return std::move(comparison.report);
}

Report failure_report(const Recording& run, const std::string& run_name,
                      const Settings& environment) {
  const Manifest& manifest = run.manifest();
  Report report{.profile = manifest.profile, .steps = run.steps()};
  report.error = run_name + (manifest.outcome.failed() ? " " + manifest.outcome.description()
                                                       : " is incomplete: " + run.defect());
  if (run.steps() > 0) report.error += fmt::format(" after {}", counted(run.steps(), "step"));
  if (manifest.outcome.failed() && !run.lost_ranks().empty() && !manifest.outcome.timed_out)
    report.error += "; " + run.lost_ranks();
  report.warnings = warnings_of(run);
  report.output_tail = output_tail(run, environment);
  report.logs = {layout::output(run.folder())};

  const std::string op = manifest.outcome.timed_out ? "" : refused_op(run);
  if (op.empty()) return report;
  report.verdict = Verdict::kInconclusive;
  report.headline = "deterministic mode refuses " + op;
  Cause cause = make_cause(
      "parallel-kernel",
      "PyTorch has no deterministic kernel for it, so it can give other bits in every run");
  cause.summary = "an op can write or add in a varying order";
  cause.op = op;
  cause.fix = "replace the op; or see whether it does vary, with --set torch.deterministic=warn";
  for (const Note* note : run.notes("exception")) place_at(cause, *note, run);
  report.causes.push_back(std::move(cause));
  return report;
}

}  // namespace traindiff
