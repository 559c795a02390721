#include "commands/check/baseline/baseline_check.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "causes/diagnosis.hpp"
#include "causes/guesses.hpp"
#include "commands/check/baseline/file_format.hpp"
#include "commands/check/baseline/mismatch_report.hpp"
#include "commands/check/check.hpp"
#include "compare/runs/step_history.hpp"
#include "tensor/file.hpp"

namespace traindiff::commands {
namespace {

constexpr size_t kBriefChanges = 8;
constexpr uint64_t kEnoughToRecognise = 64U << 10U;

Baseline load_baseline(const fs::path& file) {
  std::error_code ignored;
  if (!fs::exists(file, ignored)) {
    throw Error(fmt::format("there is no baseline {}; write it with --update", file.string()));
  }
  if (fs::is_directory(file, ignored)) throw Error(file.string() + " is a folder, not a baseline");
  // A checkpoint that is named by mistake may be larger than memory.
  const SourcePtr source = open_source(file);
  const std::string start = read_start(*source, kEnoughToRecognise);
  const bool is_baseline = starts_as_baseline(start, file);
  return parse_baseline(is_baseline ? read_start(*source, source->size()) : start, file);
}

void check_destination(const fs::path& file) {
  std::error_code ignored;
  if (fs::exists(file, ignored)) {
    const bool is_file = fs::is_regular_file(file, ignored);
    const std::string start = is_file ? read_start(*open_source(file), kEnoughToRecognise) : "";
    if (!is_file || (!start.empty() && !starts_as_baseline(start, file))) {
      throw Error(
          fmt::format("--update would overwrite {}, which is not a baseline; name another file",
                      file.string()));
    }
  }
  fs::path folder = fs::absolute(file).parent_path();
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  if (::access((folder / ".").c_str(), W_OK) != 0) throw_system_error("write " + file.string());
}

// The run ends where the baseline's did, unless the user asks for less, and keeps the same things.
launch::RunRequest request_like(const Baseline& baseline, launch::RunRequest request) {
  std::optional<int64_t>& limit = request.plan.step_limit;
  if (!limit || *limit >= baseline.steps()) {
    // One step more shows a run that has become longer.
    limit = baseline.step_limit ? baseline.step_limit
            : limit             ? std::optional(baseline.steps() + 1)
                                : std::nullopt;
  }
  if (request.artifacts.empty()) request.artifacts = baseline.artifacts;
  for (const std::string& pattern : baseline.ignored) add_once(request.ignored, pattern);
  request.plan.every = baseline.every;
  request.expected_steps = baseline.steps();
  return request;
}

// Other machines and other software may well write other settings beside equal results.
compare::FileComparison compare_saved(const Baseline& stored, const Baseline& now) {
  const causes::Conditions& before = stored.conditions;
  const causes::Conditions& after = now.conditions;
  return compare::compare_files(
      stored.saved, now.saved, {},
      {.ignored = now.ignored,
       .settings_may_differ =
           std::tie(before.command, before.settings, before.machine, before.software) !=
           std::tie(after.command, after.settings, after.machine, after.software)});
}

// A file that only the run has is one that version 1 did not notice, unless it was asked for.
void excuse_unpaired(const Baseline& stored, const Baseline& now, BaselineDivergence& divergence) {
  if (stored.artifacts != now.artifacts) return;
  std::erase_if(divergence.unpaired_files, [&](const std::string& name) {
    return stored.covers_files || (stored.artifacts.empty() &&
                                   std::none_of(stored.parts.begin(), stored.parts.end(),
                                                [&](auto& part) { return part.file == name; }));
  });
}

class BaselineJudge {
 public:
  explicit BaselineJudge(fs::path file) : file_(std::move(file)), stored_(load_baseline(file_)) {}

  const Baseline& stored() const { return stored_; }

  Report judge(const Recording& run, const launch::RunRequest& request) const {
    // Against itself, a run shows all that keeps any verdict from it.
    compare::RecordingComparison alone = compare::compare_recordings(run, run);
    causes::add_findings(alone, run, run);
    Report report = std::move(alone.report);
    report.logs.resize(1);
    report.history = {};
    if (!run.defect().empty()) report.output_tail = launch::output_tail(run, request.secrets());
    if (!run.defect().empty() || !report.facts.compared || alone.drift ||
        report.verdict == Verdict::kError) {
      return report;
    }
    if ((run.steps() == 0 && stored_.steps() > 0) ||
        (!run.has_trained() && stored_.has_trained())) {
      return inconclusive(std::move(report), finding::NoStepForBaseline());
    }

    const bool is_cut_short =
        run.manifest().outcome.stopped && request.plan.step_limit < stored_.steps();
    const Baseline now = summarise_like(stored_, run);
    BaselineDivergence divergence = find_divergence(stored_, now, is_cut_short);
    const causes::ConditionChanges changes(stored_.conditions, now.conditions);
    excuse_unpaired(stored_, now, divergence);
    if (!stored_.covers_files && run.has<note::CallsModel>())
      report.skipped.add(finding::OldReleaseLacksPasses());
    report.skipped.add_names<finding::OneSidedAtExit>(divergence.uncompared);
    if (divergence.differs()) {
      add_difference(report, divergence, changes, request);
    } else {
      if (!is_cut_short && divergence.unpaired_files.empty())
        add_saved_files(report, now, changes, request);
      if (report.verdict == Verdict::kIdentical)
        report = agreement(std::move(report), divergence, changes, is_cut_short);
    }
    causes::add_changes_table(report, changes, "baseline", "this run",
                              report.verdict == Verdict::kDifferent ? kBriefChanges : 0);
    compare::mark_final_deviations(divergence.history, report.differing);
    report.history = [history = std::move(divergence.history)] { return history; };
    return report;
  }

 private:
  static Report inconclusive(Report report, Finding reason) {
    make_inconclusive(report, std::move(reason));
    report.max_abs.reset();
    report.leaned_on.clear();
    return report;
  }

  void add_saved_files(Report& report, const Baseline& now, const causes::ConditionChanges& changes,
                       const launch::RunRequest& request) const {
    if (!stored_.covers_files) {
      report.files = std::count_if(stored_.parts.begin(), stored_.parts.end(),
                                   [](const Baseline::Part& part) { return !part.file.empty(); });
      std::vector<std::string> names;
      names.reserve(now.saved.size());
      for (const workspace::SavedFile& file : now.saved) names.push_back(file.name);
      return report.skipped.add_names<finding::OldBaselineLacksFiles>(names);
    }
    compare::FileComparison files = compare_saved(stored_, now);
    files.report.tensors = 0;
    if (files.report.facts.differs) begin_difference(report, changes);
    compare::add_file_comparison(report, files);
    conclude(report);
    if (report.verdict == Verdict::kInconclusive) report.headline = finding::NoVerdict();
    if (report.verdict != Verdict::kDifferent) return;
    report.max_abs.reset();
    report.causes =
        causes::likely_causes({changes, "the training agrees, and a saved file differs"});
    if (report.causes.empty())
      report.next = finding::Quoted{launch::command_line_for("check", request)};
  }

  void begin_difference(Report& report, const causes::ConditionChanges& changes) const {
    conclude_different(report);
    report.notes.clear();  // They describe the run's agreement with itself.
    report.leaned_on.clear();
    report.headline = finding::DiffersFromBaseline{file_, changes.has_other_hardware()};
  }

  Report agreement(Report report, const BaselineDivergence& divergence,
                   const causes::ConditionChanges& changes, bool is_cut_short) const {
    const finding::OnlyFirstSteps only_first{report.steps.value_or(0), stored_.steps()};
    if (is_cut_short) return inconclusive(std::move(report), only_first);
    if (!divergence.unpaired_files.empty())
      return inconclusive(std::move(report), finding::UnpairedFiles{divergence.unpaired_files});
    report.headline = finding::MatchesBaseline{file_, scope_of(report)};
    if (!changes.machine.empty())
      report.notes.add(finding::MadeElsewhere{changes.has_other_hardware(), changes.machine});
    std::vector<Change> harmless = changes.software;
    harmless.insert(harmless.end(), changes.settings.begin(), changes.settings.end());
    if (!harmless.empty()) report.notes.add(finding::HarmlessChanges{harmless});
    return report;
  }

  StoredValues open_values(Report& report) const {
    if (std::error_code ignored; !fs::exists(values_path(file_), ignored)) return {};
    try {
      return StoredValues(values_path(file_));
    } catch (const Error& error) {
      report.warnings.add(finding::Quoted{error.what()});
      return {};
    }
  }

  void add_difference(Report& report, const BaselineDivergence& divergence,
                      const causes::ConditionChanges& changes,
                      const launch::RunRequest& request) const {
    begin_difference(report, changes);
    describe_mismatch(report, divergence, changes, open_values(report));
    if (changes.has_other_hardware()) report.notes.add_first(finding::OtherHardware());
    if (report.causes.empty())
      report.next = finding::Quoted{launch::command_line_for("check", request)};
  }

  fs::path file_;
  Baseline stored_;
};

// How the baseline that is about to be replaced compares, so that no change passes unseen.
finding::Replacement replacement_of(const fs::path& file, const Recording& run) {
  using Results = finding::Replacement::Results;
  try {
    const Baseline old = load_baseline(file);
    const Baseline now = summarise_like(old, run);
    const BaselineDivergence divergence = find_divergence(old, now, /*run_was_cut_short=*/false);
    if (!divergence.differs() && old.covers_files) {
      const Report files = compare_saved(old, now).report;
      if (files.facts.differs)
        return {.results = Results::kOtherFile, .file = files.differing.front().file};
    }
    if (!divergence.differs())
      return {divergence.unpaired_files.empty() ? Results::kSame : Results::kUnknown};
    if (!divergence.first && !divergence.lengths) return {Results::kUnknown};
    if (!divergence.first) return {Results::kOtherLength, *divergence.lengths};
    const std::string& changed = divergence.first->part->file;
    return {.results = changed.empty() ? Results::kOtherStep : Results::kOtherFile,
            .file = changed,
            .step = divergence.first->moment.step};
  } catch (const Error&) {
    return {};  // There was none, or it was damaged.
  }
}

void write_baseline(const fs::path& file, const Recording& run, const launch::RunRequest& request,
                    bool with_values, Report& report) {
  Baseline baseline = summarise(run, request.durations);
  baseline.every = request.plan.every;
  if (run.manifest().outcome.stopped) baseline.step_limit = request.plan.step_limit;
  for (Baseline::Part& part : baseline.parts) {
    for (Baseline::Item& item : part.items) add_statistics(item);
  }
  const std::string text = format_baseline(baseline);
  const finding::Replacement replacement = replacement_of(file, run);
  check_destination(file);  // The training may have made a file of that name.
  if (with_values) check_values_destination(values_path(file));
  fs::create_directories(fs::absolute(file).parent_path());
  // Through a link, and not over it.
  if (with_values) write_stored_values(fs::weakly_canonical(values_path(file)), baseline);
  write_file_atomically(fs::weakly_canonical(file), text);
  report.notes.add_first(finding::BaselineWritten{
      file, text.size(), with_values ? values_path(file) : "", replacement});
}

bool has_own_values(const fs::path& file) {
  try {
    check_values_destination(values_path(file));
    return fs::exists(values_path(file));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Report check_against_baseline(experiment::Trials& trials, const fs::path& file, int runs) {
  const BaselineJudge judge(file);
  launch::RunRequest request = request_like(judge.stored(), trials.request());
  request.plan.store_frozen_values = has_own_values(file);
  Report report;
  for (int number = 1; number <= runs; ++number) {
    const std::string name = runs == 1 ? "the run" : fmt::format("run {} of {}", number, runs);
    request.label = name;
    request.plan.stale_byte = stale_byte_for(number);
    if (number > 1) trials.wait_for_next_second();
    const Recording run = trials.run(request);
    report = run.manifest().outcome.failed() ? causes::failure_report(run, name, request.secrets())
                                             : judge.judge(run, request);
    report.runs = number;
    if (report.verdict != Verdict::kIdentical) break;
    workspace::remove_values(run.folder());
  }
  report.launches = trials.launches();
  return report;
}

Report update_baseline(experiment::Trials& trials, const fs::path& file, int runs,
                       bool with_values) {
  check_destination(file);
  if (with_values) check_values_destination(values_path(file));
  std::optional<Recording> first;
  with_values |= has_own_values(file);  // Values that an earlier --values left would be stale.
  Report report = check(trials, runs, first, /*stores_frozen=*/with_values);
  if (report.verdict != Verdict::kIdentical) {
    report.notes.add_first(finding::BaselineNotWritten{file});
    return report;
  }
  write_baseline(file, *first, trials.request(), with_values, report);
  return report;
}

}  // namespace traindiff::commands
