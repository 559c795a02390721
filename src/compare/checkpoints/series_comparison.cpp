#include "compare/checkpoints/series_comparison.hpp"

#include <algorithm>
#include <future>

#include "base/text.hpp"
#include "compare/checkpoints/series_pairing.hpp"
#include "compare/files/file_comparison.hpp"
#include "formats/hash_list.hpp"
#include "formats/naming.hpp"
#include "formats/values/stamps.hpp"

namespace traindiff::compare {
namespace {

formats::Checkpoint open_entry(const formats::Series::Entry* entry) {
  return entry ? entry->open() : formats::Checkpoint();
}

// The two are opened side by side, since a header of many tensors takes longer than their values.
Report compare_entries(const EntryPair& pair, const CompareOptions& options) {
  std::future<formats::Checkpoint> b =
      std::async(std::launch::async | std::launch::deferred, open_entry, pair.b);
  const formats::Checkpoint a = open_entry(pair.a);
  return compare_checkpoints(a, b.get(), options);
}

// Says in a report which checkpoint of a folder it is about.
void locate(Report& report, const std::string& name) {
  for (TensorRow& row : report.differing) row.file = name;
  for (ScalarRow& row : report.scalars) row.file = name;
  if (report.verdict != Verdict::kDifferent) return;
  const auto row = std::find_if(report.differing.begin(), report.differing.end(),
                                [](const TensorRow& each) { return !each.within_tolerance; });
  report.first_divergence = {
      .step = formats::step_in_name(name),
      .tensor =
          row != report.differing.end()
              ? *row
              : TensorRow{.name = report.scalars.front().name, .kind = Kind::kFile, .file = name}};
}

class SeriesComparison {
 public:
  SeriesComparison(const formats::Series& a, const formats::Series& b,
                   const CompareOptions& options)
      : a_(a), b_(b), options_(options) {}

  Report run(const std::vector<EntryPair>& pairs) && {
    for (size_t i = 0; i < pairs.size(); ++i) {
      CompareOptions options = options_;
      if (options_.progress) {
        options.progress = [&](double fraction) {
          options_.progress((static_cast<double>(i) + fraction) /
                            static_cast<double>(pairs.size()));
        };
      }
      add(pairs[i], compare_entries(pairs[i], options));
    }
    if (!lone_.empty()) report_.notes.add_first(finding::LoneCheckpoints{lone_});
    update_max_abs(report_);
    sum_up(pairs.size());
    return std::move(report_);
  }

 private:
  // "" if both sides have it.
  std::string sole_owner(const EntryPair& pair) const {
    return pair.a && pair.b ? "" : (pair.a ? a_ : b_).label;
  }

  void add(const EntryPair& pair, Report part) {
    locate(part, pair.name());
    if (part.verdict == Verdict::kDifferent && difference_.different++ == 0) {
      report_.first_divergence = part.first_divergence;
      difference_.first = {pair.name(), pair.b ? pair.b->name : ""};
      difference_.only_in = sole_owner(pair);
    }
    report_.facts.add(part.facts);
    if (!pair.a || !pair.b) lone_.push_back({pair.name(), sole_owner(pair)});
    report_.tensors += part.tensors;
    report_.elements += part.elements;
    std::move(part.differing.begin(), part.differing.end(), std::back_inserter(report_.differing));
    std::move(part.scalars.begin(), part.scalars.end(), std::back_inserter(report_.scalars));
    report_.excused.add(part.excused);
    report_.skipped.add(part.skipped);
    report_.notes.add(part.notes);
  }

  void sum_up(size_t pairs) {
    const finding::Sides sides{a_.label, b_.label};
    conclude(report_);
    if (report_.verdict == Verdict::kDifferent) {
      difference_.total = pairs;
      report_.headline = difference_;
    } else if (report_.verdict == Verdict::kInconclusive) {
      report_.headline = finding::Compared{sides};
      if (!report_.reason) report_.reason = finding::NothingSelected();
    } else {
      finding::CheckpointsAgree agreement = agreement_of(report_, sides, options_);
      agreement.checkpoints = pairs;
      report_.headline = agreement;
    }
  }

  const formats::Series& a_;
  const formats::Series& b_;
  const CompareOptions& options_;
  Report report_;
  finding::SeriesDiffer difference_;
  std::vector<finding::Sides> lone_;
};

Report compare_checkpoints_of(const formats::Series& a, const formats::Series& b,
                              const CompareOptions& options) {
  if (a.entries.empty() && b.entries.empty()) return {};
  const SeriesPairing pairing = pair_series(a, b);
  Report report = pairing.pairs.size() == 1 ? compare_entries(pairing.pairs.front(), options)
                                            : SeriesComparison(a, b, options).run(pairing.pairs);
  const std::string& name = pairing.pairs.front().name();
  if (pairing.pairs.size() == 1 && formats::step_in_name(name)) locate(report, name);
  report.skipped.add(pairing.skipped);
  return report;
}

// An index of shards says only how the tensors are laid out.
std::vector<workspace::SavedFile> other_files_of(const formats::Series& series) {
  std::vector<workspace::SavedFile> files;
  for (const formats::Series::Entry& entry : series.others) {
    if (entry.name.ends_with(".index.json")) continue;
    files.push_back({.name = entry.name,
                     .key = formats::without_stamps(entry.name, {}),
                     .role = formats::role_of_file(entry.name),
                     .size = 1,
                     .content = entry.open()});
  }
  return files;
}

// Against one checkpoint, or a list of version 1, a folder stands for its checkpoints alone.
void add_other_files(const formats::Series& a, const formats::Series& b,
                     const CompareOptions& options, Report& report) {
  const auto is_whole = [](const formats::Series& series) {
    return !series.lacks_values && (!series.others.empty() || series.entries.size() != 1 ||
                                    !series.entries.front().name.empty());
  };
  if (a.lacks_values || b.lacks_values) report.skipped.add(finding::OldHashListLacksFiles());
  if (!is_whole(a) || !is_whole(b) || !options.filter.include.empty()) {
    std::vector<std::string> names;
    for (const formats::Series* side : {&a, &b}) {
      for (const formats::Series::Entry& entry : side->others) add_once(names, entry.name);
    }
    report.skipped.add_names<finding::OtherFiles>(names);
    return;
  }
  const Verdict of_checkpoints = report.verdict;
  FileComparison files = compare_files(other_files_of(a), other_files_of(b), {}, options);
  // Here, as within a checkpoint, plain values are listed apart from the tensors.
  std::vector<TensorRow> rows = std::exchange(files.report.differing, {});
  files.report.tensors = 0;
  if (!report.first_divergence && report.differing.empty() && !rows.empty())
    report.first_divergence = {.tensor = std::move(rows.front())};
  add_file_comparison(report, files);
  update_max_abs(report);
  if (report.facts.differs && report.max_abs == 0.0 && report.differing.empty())
    report.max_abs.reset();
  if (decide(report.facts) == of_checkpoints) return;
  conclude(report);
  const finding::Sides sides{a.label, b.label};
  report.headline = finding::Compared{sides};
  if (report.verdict == Verdict::kIdentical)
    report.headline = finding::FilesAgree{sides, files.compared.size()};
  if (report.verdict == Verdict::kInconclusive && !report.reason)
    report.reason = finding::NoResult();
}

// A hash list of version 1 has no line for a file that was no checkpoint to it.
void remove_unknown_to_list(const formats::Series& list, formats::Series& folder) {
  const auto is_known = [&](const formats::Series::Entry& entry) {
    return entry.name.empty() ||
           std::any_of(list.entries.begin(), list.entries.end(),
                       [&](const auto& listed) { return listed.name == entry.name; }) ||
           formats::is_listed_by_version_1(entry.open());
  };
  const auto unknown =
      std::stable_partition(folder.entries.begin(), folder.entries.end(), is_known);
  if (unknown == folder.entries.begin()) return;
  folder.others.insert(folder.others.end(), unknown, folder.entries.end());
  folder.entries.erase(unknown, folder.entries.end());
}

}  // namespace

std::vector<std::string> remove_ignored(formats::Series& series,
                                        const std::vector<std::string>& patterns) {
  std::vector<std::string> names;
  for (auto* entries : {&series.entries, &series.others}) {
    std::erase_if(*entries, [&](const formats::Series::Entry& entry) {
      const bool is_left_out = workspace::is_ignored(entry.name, patterns);
      if (is_left_out) names.push_back(entry.name);
      return is_left_out;
    });
  }
  return names;
}

Report compare_series(formats::Series a, formats::Series b, const CompareOptions& options) {
  Findings skipped;
  for (formats::Series* side : {&a, &b}) {
    skipped.add_quoted(side->skipped);
    skipped.add_names<finding::Ignored>(remove_ignored(*side, options.ignored));
    if (a.is_archive || b.is_archive) formats::remove_common_folders(*side);
  }
  if (a.lacks_values) remove_unknown_to_list(a, b);
  if (b.lacks_values) remove_unknown_to_list(b, a);
  Report report = compare_checkpoints_of(a, b, options);
  report.skipped.add(skipped);
  add_other_files(a, b, options, report);
  return report;
}

}  // namespace traindiff::compare
