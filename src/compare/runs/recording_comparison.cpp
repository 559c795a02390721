#include "compare/runs/recording_comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "compare/files/file_comparison.hpp"
#include "compare/replicas/rank_verdict.hpp"
#include "compare/runs/recording_values.hpp"
#include "recording/thinning.hpp"
#include "render/phrases.hpp"

namespace traindiff {
namespace {

std::string nan_obstacle(const Recording& recording) {
  for (const Training& training : recording.trainings()) {
    for (const NanSighting& nan : training.nans) {
      if (nan.moment.phase == Phase::kInitial) continue;  // It may yet be overwritten.
      return fmt::format("{} is NaN {} step {}, and NaN hides differences; mend that first",
                         nan.tensor.kind == Kind::kLoss ? "the loss" : nan.tensor.name,
                         nan.moment.phase == Phase::kFinal ? "after" : "at", nan.moment.step);
    }
  }
  return "";
}

// Two runs that only load a finished training agree, whatever the training would do.
std::string idle_obstacle(const Recording& recording) {
  const std::vector<std::string>& checkpoints = recording.manifest().artifacts.idle_on;
  if (recording.steps() > 0 || checkpoints.empty()) return "";
  return fmt::format(
      "the run read {} and took no step, as if its training were over; move that away so that the "
      "run trains",
      listed(checkpoints));
}

std::string unobserved_obstacle(const Recording& recording) {
  if (recording.manifest().marked) {
    return "no step was seen within the marks. In Python, import traindiff.marks before anything "
           "is taken from JAX or TensorFlow";
  }
  if (recording.notes("python").empty()) {
    return "no training step or saved result was seen, and the Python agent did not load. It "
           "cannot "
           "under python -I, -E or -S; in a container or over ssh, run `traindiff record` inside. "
           "Other programs can use the C API, or name their output with --artifacts";
  }
  return "no PyTorch, JAX or TensorFlow update was seen, and the run saved nothing but logs and "
         "settings; have it save its result, or name the files that hold it with --artifacts";
}

class Judge {
 public:
  Judge(const Recording& a, const Recording& b, const CompareOptions& options)
      : a_(a), b_(b), options_(options) {}

  RecordingComparison judge() && {
    const NamePredicate wanted = [&](const std::string& name) {
      return options_.filter.accepts(name);
    };
    divergence_ = find_divergence(a_, b_, wanted, !options_.tolerance.is_exact());
    report_.runs = 2;
    report_.profile = a_.manifest().profile;
    if (b_.manifest().profile != report_.profile)
      report_.profile += " and " + b_.manifest().profile;
    report_.steps = std::min(a_.steps(), b_.steps());
    report_.tensors = divergence_.tensors;
    report_.elements = divergence_.elements;
    add_state();
    add_files();
    add_skipped();
    add_thinning();
    add_doubts();
    sum_up();
    RecordingComparison comparison{std::move(report_), std::move(divergence_), std::move(files_)};
    comparison.runs_agree = comparison.report.verdict == Verdict::kIdentical;
    judge_ranks(comparison, a_, b_, wanted);
    return comparison;
  }

 private:
  void add_state() {
    RecordedValues in_a(a_);
    RecordedValues in_b(b_);
    for (const Mismatch& mismatch : divergence_.final) {
      report_.differing.push_back(row_of(mismatch, in_a, in_b, options_.tolerance));
    }
    if (!divergence_.first.empty()) {
      const Mismatch& first = divergence_.first.front();
      report_.first_divergence = {.step = first.first_step,
                                  .at_exit = first.either().moment.phase == Phase::kFinal,
                                  .tensor = row_of(first, in_a, in_b, {})};
    } else if (divergence_.first_unshared_step) {
      report_.first_divergence = {.step = divergence_.first_unshared_step};
      if (!report_.differing.empty()) report_.first_divergence->tensor = report_.differing.front();
    }
    if (divergence_.unlisted_final > 0) {
      report_.notes.push_back(counted(divergence_.unlisted_final, "more tensor") +
                              " of later ranks differ, and are not listed");
    }
    if (!divergence_.extent.empty()) {
      report_.notes.push_back("the runs are not equally long: " + divergence_.extent);
    }
    report_.facts.compared = report_.steps > 0 && report_.tensors > 0;
    if (divergence_.differs() || !report_.differing.empty())
      (is_close() ? report_.facts.is_close : report_.facts.differs) = true;
  }

  void add_files() {
    files_ = compare_files(a_, b_, options_);
    add_file_comparison(report_, files_);
    report_.files = files_.compared.size();
    if (report_.steps == 0 && !files_.compared.empty()) {
      report_.notes.push_back("no step was seen, so the verdict rests on " +
                              listed(files_.compared));
    }
  }

  void add_skipped() {
    for (const Recording* recording : {&a_, &b_}) {
      for (const Note* note : recording->notes("skipped"))
        add_once(report_.skipped, (*note)["text"]);
    }
    if (!divergence_.uncompared.empty()) {
      report_.skipped.push_back(listed(divergence_.uncompared) +
                                ", which only one run had at exit, and did not train");
    }
    if (!divergence_.copies_of_start.empty()) {
      report_.skipped.push_back(listed(divergence_.copies_of_start) +
                                ", which in each run holds what its last process began with");
    }
    if (!options_.filter.include.empty() || !options_.filter.exclude.empty()) {
      report_.skipped.emplace_back("the tensors that --include and --exclude leave out");
    }
    if (a_.manifest().outcome.stopped && b_.manifest().outcome.stopped) {
      report_.skipped.push_back(fmt::format("everything after step {} (--steps)", *report_.steps));
    }
  }

  void add_thinning() {
    const int64_t every = std::max(a_.manifest().every, b_.manifest().every);
    if (every == 1 || report_.steps == 0) return;
    report_.skipped.push_back(fmt::format(
        "all but the loss and logged values, at the steps that --every {} leaves out", every));
    const auto is_left_out = [&](int64_t step) {
      return is_thinned(step, a_.manifest().every) || is_thinned(step, b_.manifest().every);
    };
    const std::optional<Divergence>& first = report_.first_divergence;
    if (!first || !first->step) return;
    const int64_t before = *first->step - (first->at_exit ? 0 : 1);
    int64_t last_whole = before;
    while (is_left_out(last_whole)) --last_whole;
    if (last_whole == before) return;
    report_.notes.push_back(fmt::format(
        "the whole state was last seen equal at step {}; to narrow it down, use --steps {} "
        "without --every",
        last_whole, *first->step));
  }

  // Why runs in which no difference is found may still not be called the same, the gravest first.
  void add_doubts() {
    std::vector<std::string> doubts;
    const auto for_each_run = [&](const auto& reason_in) {
      for (const Recording* recording : {&a_, &b_}) {
        if (std::string reason = reason_in(*recording); !reason.empty())
          doubts.push_back(std::move(reason));
      }
    };
    for_each_run([](const Recording& run) {
      return run.defect().empty() ? ""
                                  : fmt::format("{} is incomplete: {}",
                                                run.folder().filename().string(), run.defect());
    });
    for_each_run(idle_obstacle);
    doubts.insert(doubts.end(), report_.facts.doubts.begin(), report_.facts.doubts.end());
    if (!report_.facts.compared) {
      doubts.push_back(report_.steps == 0 ? unobserved_obstacle(a_)
                                          : "the final state holds no tensor to compare");
    }
    for_each_run(nan_obstacle);
    for_each_run([](const Recording& run) {
      const std::vector<const Note*> unread = run.notes("skipped");
      return unread.empty() ? "" : "traindiff could not compare " + (*unread.front())["text"];
    });
    report_.facts.doubts = std::move(doubts);
  }

  // A tolerance judges the final state, the only one whose values both runs have stored.
  bool is_close() const {
    return !options_.tolerance.is_exact() && divergence_.extent.empty() &&
           std::all_of(report_.differing.begin(), report_.differing.end(),
                       [](const TensorRow& row) { return row.within_tolerance; });
  }

  void sum_up() {
    conclude(report_);
    const std::vector<std::string>& doubts = report_.facts.doubts;
    if (report_.verdict == Verdict::kInconclusive) {
      report_.headline = "no verdict is possible";
      return;
    }
    if (report_.verdict == Verdict::kDifferent) {
      report_.headline = "the runs differ";
      if (!a_.defect().empty() || !b_.defect().empty()) report_.warnings.push_back(doubts.front());
      if (report_.differing.empty() && doubts.empty())
        report_.notes.emplace_back("the final states are equal again");
    } else {
      report_.headline = report_.verdict == Verdict::kClose
                             ? "the final states agree within the tolerance"
                             : agreement_phrase(report_);
    }
    if (!report_.differing.empty() || doubts.empty()) update_max_abs(report_);
  }

  const Recording& a_;
  const Recording& b_;
  const CompareOptions& options_;
  RecordingDivergence divergence_;
  FileComparison files_;
  Report report_;
};

}  // namespace

RecordingComparison compare_recordings(const Recording& a, const Recording& b,
                                       const CompareOptions& options) {
  return Judge(a, b, options).judge();
}

void size_first_divergence(RecordingComparison& comparison, const Recording& b,
                           const Recording& replay) {
  const Mismatch& original = comparison.divergence.first.front();
  if (!original.a || !original.b || comparison.drift_leads) return;
  for (const Mismatch& mismatch : find_divergence(replay, b).first) {
    if (!mismatch.a || !mismatch.b || mismatch.b->place != original.b->place ||
        mismatch.b->moment != original.b->moment || mismatch.b->tensor != original.b->tensor) {
      continue;
    }
    RecordedValues in_replay(replay);
    RecordedValues in_b(b);
    Divergence& first = *comparison.report.first_divergence;
    first.tensor.deviation = row_of(mismatch, in_replay, in_b, {}).deviation;
    first.values_from_another_pair =
        first.tensor.deviation && mismatch.a->entry.digest != original.a->entry.digest;
  }
}

}  // namespace traindiff
