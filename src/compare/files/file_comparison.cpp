#include "compare/files/file_comparison.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compare/checkpoints/value_comparison.hpp"
#include "compare/files/file_pairing.hpp"
#include "formats/reading.hpp"
#include "formats/values/any_file.hpp"
#include "formats/values/logged_results.hpp"
#include "recording/layout.hpp"
#include "tensor/file.hpp"

namespace traindiff::compare {
namespace {

using Names = std::vector<std::string>;
using Outcome = ScalarRow::Outcome;

template <typename T>
void append(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

std::optional<TensorType> type_of(const workspace::SavedFile* file) {
  if (file == nullptr) return std::nullopt;
  return TensorType{DType::kUInt8, {static_cast<int64_t>(file->size)}};
}

// Settings, links and downloads say nothing of what was trained.
bool can_carry_verdict(const workspace::SavedFile& file) {
  if (file.is_named || file.is_cached) return file.is_named;
  return file.is_checkpoint ||
         (file.role != formats::FileRole::kLog && file.role != formats::FileRole::kSettings &&
          !file.is_link && file.size > 0);
}

bool is_shared(const workspace::SavedFile* file) { return file != nullptr && file->is_shared; }

// The stored copy, with the judgement of its values that was made when the run was fresh.
formats::Checkpoint with_values(const workspace::SavedFile& file) {
  formats::Checkpoint real = file.is_checkpoint ? formats::read_checkpoint(file.copy)
                                                : workspace::checkpoint_of_bytes(file.copy);
  std::erase_if(real.tensors, [&](const Tensor& tensor) {
    return std::any_of(file.timed.begin(), file.timed.end(),
                       [&](const Tensor& timed) { return timed.name == tensor.name; });
  });
  for (size_t i = 0; i < real.tensors.size() && real.tensors.size() == file.content.tensors.size();
       ++i)
    real.tensors[i].name = file.content.tensors[i].name;
  return {.label = file.name,
          .tensors = std::move(real.tensors),
          .attributes = std::move(real.attributes),
          .values = file.content.values};
}

class Comparer {
 public:
  Comparer(const FileRules& rules, CompareOptions options)
      : rules_(rules), options_(std::move(options)) {
    options_.lone_values_count = true;
    options_.progress = {};
  }

  void compare_logged(const std::vector<formats::PlainValue>& a,
                      const std::vector<formats::PlainValue>& b, const std::string& log) {
    const std::string name = formats::result_that_differs(a, b);
    if (name.empty() || rules_.other_commands || options_.excuses_doubtful) return;
    if (rules_.on_top) {
      result_.leans_on_leftovers = true;
      return;
    }
    report().facts.doubts.add(finding::LoggedResultDiffers{name, log});
  }

  FileComparison run(const std::vector<FilePair>& pairs) && {
    for (const FilePair& pair : pairs) {
      if (workspace::is_ignored(pair.either().name, options_.ignored)) {
        ignored_.push_back(pair.either().name);
      } else if (is_shared(pair.a) || is_shared(pair.b)) {
        continue;  // Its run has listed it as unseen.
      } else if (pair.a != nullptr && pair.b != nullptr) {
        compare(pair);
      } else {
        add_lone(pair);
      }
    }
    if (is_settled_) result_.possible_durations.clear();
    Findings& excused = report().excused;
    excused.add_names<finding::Logs>(logs_);
    if (!values_.empty()) excused.add(finding::BookkeepingInFiles{values_});
    excused.add_names<finding::Durations>(durations_);
    excused.add_names<finding::FromLeftovers>(leftovers_);
    excused.add_names<finding::OneSidedFiles>(one_sided_);
    if (!renamed_.empty()) excused.add(finding::Renamed{renamed_});
    report().skipped.add_names<finding::Ignored>(ignored_);
    report().skipped.add_names<finding::NotInVersion1>(uncovered_);
    return std::move(result_);
  }

 private:
  Report& report() { return result_.report; }

  void add_whole_file(const FilePair& pair, const Finding& note) {
    const std::string& name = pair.either().name;
    report().differing.push_back({.name = name,
                                  .kind = Kind::kFile,
                                  .a = type_of(pair.a),
                                  .b = type_of(pair.b),
                                  .file = name});
    if (!report().facts.differs) report().notes.add(note);
    report().facts.differs = is_settled_ = true;
  }

  void excuse_as_leftover(const workspace::SavedFile& file) {
    leftovers_.push_back(file.name);
    result_.leans_on_leftovers = true;
  }

  void add_lone(const FilePair& pair) {
    const workspace::SavedFile& file = pair.either();
    if (rules_.only_shared) {
      if (file.role != formats::FileRole::kLog) uncovered_.push_back(file.name);
    } else if (file.role == formats::FileRole::kLog) {
      logs_.push_back(file.name);
    } else if (rules_.on_top && !file.stays) {
      excuse_as_leftover(file);
    } else if (file.is_named && rules_.other_commands) {
      report().facts.doubts.add(finding::OnlyOneWrote{file.name});
    } else if (rules_.other_commands || file.is_cached ||
               (file.role == formats::FileRole::kSettings && options_.settings_may_differ)) {
      one_sided_.push_back(file.name);
    } else {
      add_whole_file(pair, finding::OnlyOneHas{file.name, pair.a != nullptr});
    }
  }

  // By digests; and by the copies, if there are any, where tensors differ.
  Report compare_contents(const workspace::SavedFile& a, const workspace::SavedFile& b) const {
    CompareOptions options = options_;
    if (!a.is_checkpoint) options.filter = {};
    if (a.is_named && !a.is_checkpoint) options.tolerance = {};
    Report part = compare_checkpoints(a.content, b.content, options);
    part.notes.clear();
    if (part.differing.empty() || a.copy.empty() || b.copy.empty()) return part;
    return compare_checkpoints(with_values(a), with_values(b), options);
  }

  static bool is_apart(const Report& part) {
    return part.facts.differs || !part.facts.doubts.empty();
  }

  // A table gains a row, a link moves on, a numbered folder gets the next name.
  bool follows_from_leftovers(const workspace::SavedFile& a, const workspace::SavedFile& b) const {
    if (b.is_appended || b.is_link) return true;
    if (!b.is_checkpoint &&
        (b.role == formats::FileRole::kRecord || has_gained_rows(a.content, b.content)))
      return true;
    CompareOptions options = options_;
    options.settings_may_differ = true;
    return !is_apart(compare_checkpoints(a.content, b.content, options));
  }

  void compare(const FilePair& pair) {
    const workspace::SavedFile& a = *pair.a;
    const workspace::SavedFile& b = *pair.b;
    Report part = compare_contents(a, b);
    const bool is_same = part.differing.empty() && part.scalars.empty();
    if (a.role == formats::FileRole::kLog ||
        (rules_.resumed && a.role == formats::FileRole::kRecord && !a.is_checkpoint)) {
      if (!is_same) logs_.push_back(a.name);
      return compare_logged(a.content.values, b.content.values, a.name);
    }
    if (rules_.on_top && is_apart(part) && follows_from_leftovers(a, b))
      return excuse_as_leftover(a);
    if (!is_apart(part) && !rules_.other_commands && name_other_scores(a.key, b.key))
      return add_whole_file(pair, finding::FiledAs{{a.name, b.name}});
    if (pair.is_filed_elsewhere && !rules_.other_commands) {
      if (!rules_.on_top) return add_whole_file(pair, finding::FiledAs{{a.name, b.name}});
      excuse_as_leftover(a);
    }
    if (a.name != b.name) renamed_.push_back({a.name, b.name});
    if (!is_apart(part)) compare_order(a, b);
    add_values(a, part);
    add_tensors(a, part);
    if (!can_carry_verdict(a) || !part.facts.compared) return;
    report().facts.compared = true;
    result_.compared.push_back(a.name);
  }

  // The order of a dictionary's keys may be a ranking or a vocabulary, or mean nothing.
  void compare_order(const workspace::SavedFile& a, const workspace::SavedFile& b) {
    const bool may_count =
        a.role == formats::FileRole::kPlain || a.role == formats::FileRole::kResult;
    if (!rules_.are_reruns || !may_count || options_.excuses_doubtful) return;
    const std::string name = first_out_of_order(a.content.values, b.content.values);
    if (!name.empty()) report().facts.doubts.add(finding::OtherOrder{a.name, name});
  }

  void add_tensors(const workspace::SavedFile& file, Report& part) {
    for (TensorRow& row : part.differing) {
      if (row.name == formats::kWholeFile) row.name = file.name;
      row.file = file.name;
      (row.within_tolerance ? report().facts.is_close : report().facts.differs) = true;
      is_settled_ = true;
    }
    report().tensors += part.tensors;
    report().elements += part.elements;
    append(report().differing, part.differing);
    report().skipped.add(part.skipped);
  }

  void add_values(const workspace::SavedFile& file, const Report& part) {
    for (ScalarRow row : part.scalars) {
      const bool is_whole = row.name.starts_with('(') && !row.deviation;
      const std::string shown = is_whole ? file.name : row.name + " in " + file.name;
      const std::string key = duration_key(file, row.name);
      if (file.role != formats::FileRole::kResult && echoes_variable(row, rules_.changed_variables))
        row.outcome = Outcome::kExcused;
      if (row.outcome == Outcome::kExcused) {
        values_.push_back({is_whole ? "" : row.name, file.name});
        continue;
      }
      if (rules_.durations.contains(key)) {
        add_once(durations_, shown);
        continue;
      }
      const formats::Meaning meaning = formats::meaning_of(row.name);
      const bool is_open =
          row.outcome == Outcome::kDoubtful || meaning == formats::Meaning::kDuration ||
          meaning == formats::Meaning::kLoad || meaning == formats::Meaning::kMaybeTime ||
          (file.role != formats::FileRole::kResult && meaning != formats::Meaning::kResult);
      if (row.may_be_duration && is_open) result_.possible_durations.insert(key);
      is_settled_ |= row.outcome == Outcome::kCounts && !(row.may_be_duration && is_open);
      row.file = file.name;
      add_scalar_facts(row, report().facts);
      if (row.outcome != Outcome::kDoubtful) {
        const TensorType type = row.deviation
                                    ? TensorType{DType::kFloat64, {static_cast<int64_t>(row.count)}}
                                    : *type_of(&file);
        report().differing.push_back({.name = is_whole ? file.name : row.name,
                                      .kind = Kind::kFile,
                                      .a = type,
                                      .b = type,
                                      .deviation = row.deviation,
                                      .file = file.name,
                                      .within_tolerance = row.outcome == Outcome::kClose});
        ++report().tensors;
      }
      report().scalars.push_back(std::move(row));
    }
  }

  const FileRules& rules_;
  CompareOptions options_;
  FileComparison result_;
  bool is_settled_ = false;  // something differs that no experiment could excuse
  Names logs_;
  std::vector<finding::ValueInFile> values_;
  Names durations_;
  Names leftovers_;
  Names one_sided_;
  std::vector<finding::Sides> renamed_;
  Names ignored_;
  Names uncovered_;
};

std::vector<formats::PlainValue> printed_results(const Recording& run) {
  const fs::path output = layout::output(run.folder());
  // Whoever names the files of the result has said where it is.
  if (!run.manifest().artifacts.patterns.empty() || !fs::exists(output)) return {};
  return formats::results_in_log(open_source(output), output.filename());
}

void check_patterns(const Recording& recording, Report& report) {
  const ArtifactList& list = recording.manifest().artifacts;
  for (const std::string& pattern : list.unmatched) {
    const auto has_matched = [&](const Launcher& launcher) {
      const ArtifactList& own = launcher.manifest.artifacts;
      return std::count(own.patterns.begin(), own.patterns.end(), pattern) >
             std::count(own.unmatched.begin(), own.unmatched.end(), pattern);
    };
    if (std::any_of(recording.launchers().begin(), recording.launchers().end(), has_matched))
      continue;
    const bool was_stopped = recording.manifest().outcome.stopped;
    (was_stopped ? report.skipped : report.facts.doubts)
        .add(finding::PatternUnmatched{pattern, was_stopped, list.stale});
  }
}

void add_blind_spots(const Recording& recording, Report& report) {
  check_patterns(recording, report);
  for (const Launcher& launcher : recording.launchers()) {
    const ArtifactList& list = launcher.manifest.artifacts;
    report.facts.doubts.add_quoted(list.unseen);
    report.skipped.add_names<finding::StaleFiles>(list.stale);
    report.skipped.add_names<finding::Ignored>(list.left_out);
    if (list.patterns.empty()) report.facts.doubts.add_names<finding::Unwatched>(list.unwatched);
    if (!list.is_whole && !launcher.manifest.marked && !launcher.manifest.outcome.failed())
      report.skipped.add(finding::OldRecordingLacksFiles());
  }
}

// Version 1 kept a digest of some other files, without a way to tell what differs in them.
void compare_old_digests(const Recording& a, const Recording& b, Report& report) {
  const Settings& in_b = b.manifest().artifacts.outside_verdict;
  for (const auto& [name, digest] : a.manifest().artifacts.outside_verdict) {
    if (!in_b.contains(name) || in_b.at(name) == digest ||
        formats::role_of_file(name) == formats::FileRole::kLog)
      continue;
    report.facts.doubts.add(finding::OldDigestDiffers{name});
  }
}

}  // namespace

FileComparison compare_files(const std::vector<workspace::SavedFile>& a,
                             const std::vector<workspace::SavedFile>& b, const FileRules& rules,
                             const CompareOptions& options) {
  return Comparer(rules, options).run(pair_files(a, b));
}

FileComparison compare_files(const Recording& a, const Recording& b, CompareOptions options) {
  const Manifest& left = a.manifest();
  const Manifest& right = b.manifest();
  FileRules rules{.other_commands = left.command != right.command,
                  .on_top = right.artifacts.used_leftovers,
                  .only_shared = left.artifacts.is_whole != right.artifacts.is_whole,
                  .durations = left.artifacts.durations};
  rules.are_reruns = !rules.other_commands;
  rules.resumed = rules.other_commands && a.trainings().size() != b.trainings().size();
  rules.durations.insert(right.artifacts.durations.begin(), right.artifacts.durations.end());
  options.settings_may_differ = rules.other_commands || left.environment != right.environment ||
                                left.switches != right.switches;
  rules.changed_variables = changed_values(left.environment, right.environment);
  append(options.ignored, left.artifacts.ignored);
  append(options.ignored, right.artifacts.ignored);
  FileComparison result;
  try {
    if (!left.outcome.failed() && !right.outcome.failed()) {
      Comparer comparer(rules, options);
      if (!a.has_trained() && !b.has_trained())
        comparer.compare_logged(printed_results(a), printed_results(b), "");
      const std::vector<workspace::SavedFile> in_a = workspace::saved_files_of(a);
      const std::vector<workspace::SavedFile> in_b = workspace::saved_files_of(b);
      result = std::move(comparer).run(pair_files(in_a, in_b));
    }
  } catch (const Error& error) {
    result.report.facts.doubts.add(finding::Quoted{error.what()});
  }
  add_blind_spots(a, result.report);
  add_blind_spots(b, result.report);
  compare_old_digests(a, b, result.report);
  return result;
}

void add_file_comparison(Report& report, const FileComparison& part) {
  const Report& files = part.report;
  report.facts.add(files.facts);
  report.tensors += files.tensors;
  report.elements += files.elements;
  append(report.differing, files.differing);
  append(report.scalars, files.scalars);
  report.notes.add(files.notes);
  report.excused.add(files.excused);
  report.skipped.add(files.skipped);
  if (!report.first_divergence && !files.differing.empty())
    report.first_divergence = {.tensor = files.differing.front()};
}

std::string duration_key(const workspace::SavedFile& file, const std::string& value) {
  const std::string name = fs::path(file.key).filename();
  const std::string start = name.substr(0, name.find_first_of("0123456789<."));
  return start + fs::path(name).extension().string() + ": " + value;
}

}  // namespace traindiff::compare
