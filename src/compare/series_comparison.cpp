#include "compare/series_comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <set>

#include "base/text.hpp"
#include "compare/series_pairing.hpp"
#include "formats/naming.hpp"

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
  if (report.verdict != Verdict::kDifferent) return;
  const auto row = std::find_if(report.differing.begin(), report.differing.end(),
                                [](const TensorRow& each) { return !each.within_tolerance; });
  report.first_divergence = {.step = step_in_name(name), .tensor = *row};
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
    decide(pairs.size());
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
    // --include may well take nothing from one file of a checkpoint, such as the optimizer's.
    const bool nothing_selected = part.error == kNothingSelected;
    locate(part, pair.name());
    if (part.verdict == Verdict::kDifferent && different_++ == 0) {
      report_.first_divergence = part.first_divergence;
      first_ = phrase(pair);
    }
    if (part.verdict == Verdict::kInconclusive && !nothing_selected && report_.error.empty()) {
      report_.error = part.error;
    }
    if (!pair.a || !pair.b) lone_.push_back(phrase(pair));
    report_.tensors += part.tensors;
    report_.elements += part.elements;
    std::move(part.differing.begin(), part.differing.end(), std::back_inserter(report_.differing));
    for (const ScalarRow& scalar : part.scalars) {
      report_.scalars.push_back({scalar.name + " in " + pair.name(), scalar.a, scalar.b});
    }
    append_new(report_.skipped, part.skipped);
    append_new(report_.notes, part.notes);
  }

  void decide(size_t pairs) {
    const std::string both = fmt::format("{} and {}", a_.label, b_.label);
    const std::string size =
        fmt::format("{}, {}, {}", counted(pairs, "checkpoint"), counted(report_.tensors, "tensor"),
                    counted(report_.elements, "value"));
    if (different_ > 0) {
      report_.verdict = Verdict::kDifferent;
      report_.headline = fmt::format("{} of {} checkpoints; the first: {}", grouped(different_),
                                     grouped(pairs), first_);
      report_.error.clear();
    } else if (!report_.error.empty() || report_.tensors == 0) {
      report_.verdict = Verdict::kInconclusive;
      report_.headline = both;
      if (report_.error.empty()) report_.error = kNothingSelected;
    } else if (!report_.differing.empty()) {
      report_.verdict = Verdict::kClose;
      report_.headline =
          fmt::format("{} agree within {}: {}", both, tolerance_text(options_.tolerance), size);
    } else {
      report_.verdict = Verdict::kIdentical;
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

}  // namespace

Report compare_series(const Series& a, const Series& b, const CompareOptions& options) {
  const SeriesPairing pairing = pair_series(a, b);

  Report report = pairing.pairs.size() == 1 ? compare_entries(pairing.pairs.front(), options)
                                            : SeriesComparison(a, b, options).run(pairing.pairs);
  const std::string& name = pairing.pairs.front().name();
  if (pairing.pairs.size() == 1 && step_in_name(name)) locate(report, name);
  for (const auto* lines : {&pairing.skipped, &a.skipped, &b.skipped})
    append_new(report.skipped, *lines);
  std::vector<std::string> others = a.other_files;
  append_new(others, b.other_files);
  if (!others.empty())
    report.skipped.push_back("files that are not checkpoints: " + listed(others));
  return report;
}

}  // namespace traindiff
