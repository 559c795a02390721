#include "compare/checkpoints/series_comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <set>

#include "base/text.hpp"
#include "compare/checkpoints/series_pairing.hpp"
#include "compare/files/file_comparison.hpp"
#include "formats/naming.hpp"
#include "formats/values/stamps.hpp"

namespace traindiff {
namespace {

void append_new(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  std::set<std::string> known(lines.begin(), lines.end());
  for (const std::string& line : more) {
    if (known.insert(line).second) lines.push_back(line);
  }
}

Checkpoint open_entry(const Series::Entry* entry) { return entry ? entry->open() : Checkpoint(); }

// The two are opened side by side, since a header of many tensors takes longer than their values.
Report compare_entries(const EntryPair& pair, const CompareOptions& options) {
  std::future<Checkpoint> b =
      std::async(std::launch::async | std::launch::deferred, open_entry, pair.b);
  const Checkpoint a = open_entry(pair.a);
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
      .step = step_in_name(name),
      .tensor =
          row != report.differing.end()
              ? *row
              : TensorRow{.name = report.scalars.front().name, .kind = Kind::kFile, .file = name}};
}

class SeriesComparison {
 public:
  SeriesComparison(const Series& a, const Series& b, const CompareOptions& options)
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
    if (!lone_.empty()) report_.notes.insert(report_.notes.begin(), listed(lone_));
    update_max_abs(report_);
    sum_up(pairs.size());
    return std::move(report_);
  }

 private:
  std::string phrase(const EntryPair& pair) const {
    if (!pair.a || !pair.b) {
      return fmt::format("{} is only in {}", pair.name(), (pair.a ? a_ : b_).label);
    }
    return pair.a->name == pair.b->name ? pair.name() : pair.a->name + " against " + pair.b->name;
  }

  void add(const EntryPair& pair, Report part) {
    locate(part, pair.name());
    if (part.verdict == Verdict::kDifferent && different_++ == 0) {
      report_.first_divergence = part.first_divergence;
      first_ = phrase(pair);
    }
    report_.facts.add(part.facts);
    if (!pair.a || !pair.b) lone_.push_back(phrase(pair));
    report_.tensors += part.tensors;
    report_.elements += part.elements;
    std::move(part.differing.begin(), part.differing.end(), std::back_inserter(report_.differing));
    std::move(part.scalars.begin(), part.scalars.end(), std::back_inserter(report_.scalars));
    append_new(report_.excused, part.excused);
    append_new(report_.skipped, part.skipped);
    append_new(report_.notes, part.notes);
  }

  void sum_up(size_t pairs) {
    const std::string both = fmt::format("{} and {}", a_.label, b_.label);
    const std::string size =
        fmt::format("{}, {}, {}", counted(pairs, "checkpoint"), counted(report_.tensors, "tensor"),
                    counted(report_.elements, "value"));
    conclude(report_);
    if (report_.verdict == Verdict::kDifferent) {
      report_.headline = fmt::format("{} of {} checkpoints; the first: {}", grouped(different_),
                                     grouped(pairs), first_);
    } else if (report_.verdict == Verdict::kInconclusive) {
      report_.headline = both;
      if (report_.error.empty()) report_.error = kNothingSelected;
    } else if (report_.verdict == Verdict::kClose) {
      report_.headline =
          fmt::format("{} agree within {}: {}", both, tolerance_text(options_.tolerance), size);
    } else {
      report_.headline = fmt::format("{}: {}", both, size);
    }
  }

  const Series& a_;
  const Series& b_;
  const CompareOptions& options_;
  Report report_;
  size_t different_ = 0;
  std::string first_;
  std::vector<std::string> lone_;
};

Report compare_checkpoints_of(const Series& a, const Series& b, const CompareOptions& options) {
  if (a.entries.empty() && b.entries.empty()) return {};
  const SeriesPairing pairing = pair_series(a, b);
  Report report = pairing.pairs.size() == 1 ? compare_entries(pairing.pairs.front(), options)
                                            : SeriesComparison(a, b, options).run(pairing.pairs);
  const std::string& name = pairing.pairs.front().name();
  if (pairing.pairs.size() == 1 && step_in_name(name)) locate(report, name);
  append_new(report.skipped, pairing.skipped);
  return report;
}

// An index of shards says only how the tensors are laid out.
std::vector<SavedFile> other_files_of(const Series& series) {
  std::vector<SavedFile> files;
  for (const Series::Entry& entry : series.others) {
    if (entry.name.ends_with(".index.json")) continue;
    files.push_back({.name = entry.name,
                     .key = without_stamps(entry.name, {}),
                     .role = role_of_file(entry.name),
                     .size = 1,
                     .content = entry.open()});
  }
  return files;
}

// Against one checkpoint, or a list of version 1, a folder stands for its checkpoints alone.
void add_other_files(const Series& a, const Series& b, const CompareOptions& options,
                     Report& report) {
  const auto is_whole = [](const Series& series) {
    return !series.lacks_values && (!series.others.empty() || series.entries.size() != 1 ||
                                    !series.entries.front().name.empty());
  };
  if (a.lacks_values || b.lacks_values) {
    report.skipped.emplace_back(
        "plain values and other files, which a hash list of version 1 does not cover");
  }
  if (!is_whole(a) || !is_whole(b) || !options.filter.include.empty()) {
    std::vector<std::string> names;
    for (const Series* side : {&a, &b}) {
      for (const Series::Entry& entry : side->others) add_once(names, entry.name);
    }
    if (!names.empty())
      report.skipped.push_back("files that are not checkpoints: " + listed(names));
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
  report.headline = fmt::format("{} and {}", a.label, b.label);
  if (report.verdict == Verdict::kIdentical)
    report.headline += ": " + counted(files.compared.size(), "file");
  if (report.verdict == Verdict::kInconclusive && report.error.empty())
    report.error = "neither holds a checkpoint or another result";
}

}  // namespace

Series without_ignored(Series series, const std::vector<std::string>& patterns) {
  std::vector<std::string> names;
  for (auto* entries : {&series.entries, &series.others}) {
    std::erase_if(*entries, [&](const Series::Entry& entry) {
      const bool is_left_out = is_ignored(entry.name, patterns);
      if (is_left_out) names.push_back(entry.name);
      return is_left_out;
    });
  }
  if (!names.empty()) series.skipped.push_back("by --ignore: " + listed(names));
  return series;
}

Report compare_series(const Series& whole_a, const Series& whole_b, const CompareOptions& options) {
  const Series a = without_ignored(whole_a, options.ignored);
  const Series b = without_ignored(whole_b, options.ignored);
  Report report = compare_checkpoints_of(a, b, options);
  for (const Series* side : {&a, &b}) append_new(report.skipped, side->skipped);
  add_other_files(a, b, options, report);
  return report;
}

}  // namespace traindiff
