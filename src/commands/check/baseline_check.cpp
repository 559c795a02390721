#include "commands/check/baseline_check.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "baselines/baseline_file.hpp"
#include "baselines/file_format.hpp"
#include "baselines/rerun.hpp"
#include "causes/diagnosis.hpp"
#include "causes/guesses.hpp"
#include "commands/check/check.hpp"
#include "commands/check/mismatch_report.hpp"
#include "compare/runs/step_history.hpp"

namespace traindiff::commands {
namespace {

using namespace baselines;

constexpr size_t kBriefChanges = 12;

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
    causes::ConditionChanges changes(stored_.conditions, now.conditions);
    const auto& first = divergence.first;
    const bool is_in_steps =
        first && first->part->file.empty() && first->moment.phase != Phase::kFinal;
    changes.rank_packages(run, is_in_steps ? std::optional(first->moment.step) : std::nullopt,
                          first && first->other_batch);
    excuse_unpaired(stored_, now, divergence);
    if (!stored_.covers_files && run.has<note::CallsModel>())
      report.skipped.add(finding::OldReleaseLacksPasses());
    report.skipped.add_names<finding::OneSidedAtExit>(divergence.uncompared);
    if (divergence.differs()) {
      add_difference(report, divergence, changes);
    } else {
      if (!is_cut_short && divergence.unpaired_files.empty()) add_saved_files(report, now, changes);
      if (report.verdict == Verdict::kIdentical)
        report = agreement(std::move(report), divergence, changes, is_cut_short);
    }
    if (report.verdict == Verdict::kDifferent)
      report.next = next_command(report, changes, run, request);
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

  void add_saved_files(Report& report, const Baseline& now,
                       const causes::ConditionChanges& changes) const {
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
  }

  // The recording holds this run's packages and variables, and the baseline its own options.
  Finding next_command(const Report& report, const causes::ConditionChanges& changes,
                       const Recording& run, launch::RunRequest request) const {
    if (report.causes.empty()) return finding::Quoted{launch::command_line_for("check", request)};
    const bool can_bisect =
        !changes.settings.empty() ||
        std::any_of(changes.software.begin(), changes.software.end(), [](const Change& change) {
          const auto topic = causes::SoftwareFact(change.name).topic;
          return topic == causes::SoftwareTopic::kPackage ||
                 topic == causes::SoftwareTopic::kPython;
        });
    if (!can_bisect) return {};
    request.options = {"--good", file_, "--bad", run.folder()};
    return finding::Quoted{launch::command_line_for("bisect", request)};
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
                      const causes::ConditionChanges& changes) const {
    begin_difference(report, changes);
    describe_mismatch(report, divergence, changes, open_values(report));
    if (changes.has_other_hardware()) report.notes.add_first(finding::OtherHardware());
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
    request.label = fmt::format("run {}", number);
    trials.progress().plan("checking against the baseline", runs - number + 1);
    if (number > 1) trials.progress().know("no run differs from the baseline");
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
