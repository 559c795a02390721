#include "commands/check/baseline/baseline_check.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "causes/diagnosis.hpp"
#include "commands/check/baseline/file_format.hpp"
#include "commands/check/baseline/mismatch_report.hpp"
#include "commands/check/check.hpp"
#include "compare/runs/step_history.hpp"
#include "render/phrases.hpp"
#include "tensor/file.hpp"

namespace traindiff {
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
RunRequest request_like(const Baseline& baseline, RunRequest request) {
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
FileComparison compare_saved(const Baseline& stored, const Baseline& now) {
  const Conditions& before = stored.conditions;
  const Conditions& after = now.conditions;
  return compare_files(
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

  Report judge(const Recording& run, const RunRequest& request) const {
    // Against itself, a run shows all that keeps any verdict from it.
    RecordingComparison alone = compare_recordings(run, run);
    add_findings(alone, run, run);
    Report report = std::move(alone.report);
    report.logs.resize(1);
    report.history = {};
    if (!run.defect().empty()) report.output_tail = output_tail(run, request.secrets());
    if (!run.defect().empty() || !report.facts.compared || alone.drift ||
        report.verdict == Verdict::kError) {
      return report;
    }
    if (run.steps() == 0 && stored_.steps() > 0) {
      return inconclusive(std::move(report), "no step was seen, and the baseline has steps");
    }

    const bool is_cut_short =
        run.manifest().outcome.stopped && request.plan.step_limit < stored_.steps();
    const Baseline now = summarise_like(stored_, run);
    BaselineDivergence divergence = find_divergence(stored_, now, is_cut_short);
    const ConditionChanges changes(stored_.conditions, now.conditions);
    excuse_unpaired(stored_, now, divergence);
    if (!divergence.uncompared.empty()) {
      report.skipped.push_back(listed(divergence.uncompared) +
                               ", which only one side had at exit, and did not train");
    }
    if (divergence.differs()) {
      add_difference(report, divergence, changes, request);
    } else {
      if (!is_cut_short && divergence.unpaired_files.empty())
        add_saved_files(report, now, changes, request);
      if (report.verdict == Verdict::kIdentical)
        report = agreement(std::move(report), divergence, changes, is_cut_short);
    }
    add_changes_table(report, changes, "baseline", "this run",
                      report.verdict == Verdict::kDifferent ? kBriefChanges : 0);
    mark_final_deviations(divergence.history, report.differing);
    report.history = [history = std::move(divergence.history)] { return history; };
    return report;
  }

 private:
  static Report inconclusive(Report report, std::string reason) {
    make_inconclusive(report, std::move(reason));
    report.max_abs.reset();
    report.leaned_on.clear();
    return report;
  }

  void add_saved_files(Report& report, const Baseline& now, const ConditionChanges& changes,
                       const RunRequest& request) const {
    if (!stored_.covers_files) {
      report.files = std::count_if(stored_.parts.begin(), stored_.parts.end(),
                                   [](const Baseline::Part& part) { return !part.file.empty(); });
      std::vector<std::string> names;
      names.reserve(now.saved.size());
      for (const SavedFile& file : now.saved) names.push_back(file.name);
      if (names.empty()) return;
      return report.skipped.push_back(
          "a baseline of version 1 does not cover saved files, but for the tensors that it lists; "
          "--update adds " +
          listed(names));
    }
    FileComparison files = compare_saved(stored_, now);
    files.report.tensors = 0;
    if (files.report.facts.differs) begin_difference(report, changes);
    add_file_comparison(report, files);
    conclude(report);
    if (report.verdict == Verdict::kInconclusive) report.headline = "no verdict is possible";
    if (report.verdict != Verdict::kDifferent) return;
    report.max_abs.reset();
    report.causes = causes_among(changes, "the training agrees, and a saved file differs");
    if (report.causes.empty()) report.next = command_line_for("check", request);
  }

  void begin_difference(Report& report, const ConditionChanges& changes) const {
    if (!report.error.empty()) report.warnings.push_back(report.error);
    report.facts.differs = true;
    conclude(report);
    report.notes.clear();  // They describe the run's agreement with itself.
    report.leaned_on.clear();
    report.headline =
        fmt::format("this run differs from {}{}", file_.string(),
                    changes.has_other_hardware() ? ", which was made on other hardware" : "");
  }

  Report agreement(Report report, const BaselineDivergence& divergence,
                   const ConditionChanges& changes, bool is_cut_short) const {
    if (is_cut_short) {
      std::string reason =
          fmt::format("the first {} of the baseline's {} agree; drop --steps to compare the rest",
                      report.steps.value_or(0), counted(stored_.steps(), "step"));
      return inconclusive(std::move(report), std::move(reason));
    }
    if (!divergence.unpaired_files.empty()) {
      return inconclusive(std::move(report),
                          fmt::format("only one of the run and the baseline has {}; give the "
                                      "baseline's --artifacts, or --update it",
                                      listed(divergence.unpaired_files)));
    }
    report.headline =
        fmt::format("this run matches {} bit for bit under profile {}{}: {}", file_.string(),
                    report.profile, seed_phrase(report), extent_phrase(report));
    if (!changes.machine.empty()) {
      report.notes.push_back(
          fmt::format("the baseline was made on {}: {}",
                      changes.has_other_hardware() ? "other hardware" : "another system",
                      describe(changes.machine, "none")));
    }
    std::vector<Change> harmless = changes.software;
    harmless.insert(harmless.end(), changes.settings.begin(), changes.settings.end());
    if (!harmless.empty()) report.notes.push_back("changed without effect: " + describe(harmless));
    return report;
  }

  StoredValues open_values(Report& report) const {
    if (std::error_code ignored; !fs::exists(values_path(file_), ignored)) return {};
    try {
      return StoredValues(values_path(file_));
    } catch (const Error& error) {
      report.warnings.emplace_back(error.what());
      return {};
    }
  }

  void add_difference(Report& report, const BaselineDivergence& divergence,
                      const ConditionChanges& changes, const RunRequest& request) const {
    begin_difference(report, changes);
    describe_mismatch(report, divergence, changes, open_values(report));
    if (changes.has_other_hardware()) {
      report.notes.insert(
          report.notes.begin(),
          "equal bits cannot be expected on other hardware; keep a baseline for each "
          "kind of machine");
    }
    if (report.causes.empty()) report.next = command_line_for("check", request);
  }

  fs::path file_;
  Baseline stored_;
};

// How the baseline that is about to be replaced compares, so that no change passes unseen.
std::string replacement_note(const fs::path& file, const Recording& run) {
  try {
    const Baseline old = load_baseline(file);
    const Baseline now = summarise_like(old, run);
    const BaselineDivergence divergence = find_divergence(old, now, /*run_was_cut_short=*/false);
    if (!divergence.differs() && old.covers_files) {
      const Report files = compare_saved(old, now).report;
      if (files.facts.differs) return "the results have changed in " + files.differing.front().file;
    }
    if (!divergence.differs())
      return divergence.unpaired_files.empty() ? "the results are as before" : "";
    if (!divergence.first) return "the results have changed: " + divergence.extent;
    if (!divergence.first->part->file.empty())
      return "the results have changed in " + divergence.first->part->file;
    return fmt::format("the results have changed from step {}", divergence.first->moment.step);
  } catch (const Error&) {
    return "";  // There was none, or it was damaged.
  }
}

void write_baseline(const fs::path& file, const Recording& run, const RunRequest& request,
                    bool with_values, Report& report) {
  Baseline baseline = summarise(run, request.durations);
  baseline.every = request.plan.every;
  if (run.manifest().outcome.stopped) baseline.step_limit = request.plan.step_limit;
  for (Baseline::Part& part : baseline.parts) {
    for (Baseline::Item& item : part.items) add_statistics(item);
  }
  const std::string text = format_baseline(baseline);
  const std::string replacement = replacement_note(file, run);
  check_destination(file);  // The training may have made a file of that name.
  if (with_values) check_values_destination(values_path(file));
  fs::create_directories(fs::absolute(file).parent_path());
  // Through a link, and not over it.
  if (with_values) write_stored_values(fs::weakly_canonical(values_path(file)), baseline);
  write_file_atomically(fs::weakly_canonical(file), text);
  report.notes.insert(report.notes.begin(),
                      fmt::format("wrote {} ({}){}{}", file.string(), counted(text.size(), "byte"),
                                  with_values ? " and " + values_path(file).string() : "",
                                  replacement.empty() ? "" : "; " + replacement));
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

Report check_against_baseline(Trials& trials, const fs::path& file, int runs) {
  const BaselineJudge judge(file);
  RunRequest request = request_like(judge.stored(), trials.request());
  Report report;
  for (int number = 1; number <= runs; ++number) {
    const std::string name = runs == 1 ? "the run" : fmt::format("run {} of {}", number, runs);
    request.label = name;
    request.plan.stale_byte = stale_byte_for(number);
    if (number > 1) trials.wait_for_next_second();
    const Recording run = trials.run(request);
    report = run.manifest().outcome.failed() ? failure_report(run, name, request.secrets())
                                             : judge.judge(run, request);
    report.runs = number;
    if (report.verdict != Verdict::kIdentical) break;
  }
  report.launches = trials.launches();
  return report;
}

Report update_baseline(Trials& trials, const fs::path& file, int runs, bool with_values) {
  check_destination(file);
  if (with_values) check_values_destination(values_path(file));
  std::optional<Recording> first;
  Report report = check(trials, runs, first);
  if (report.verdict != Verdict::kIdentical) {
    report.notes.insert(report.notes.begin(),
                        file.string() + " was not written: a baseline needs runs that agree");
    return report;
  }
  // Values that an earlier --values left would be stale.
  write_baseline(file, *first, trials.request(), with_values || has_own_values(file), report);
  return report;
}

}  // namespace traindiff
