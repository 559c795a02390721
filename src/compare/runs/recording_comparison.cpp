#include "compare/runs/recording_comparison.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "compare/files/file_comparison.hpp"
#include "compare/replicas/rank_verdict.hpp"
#include "compare/runs/recording_values.hpp"
#include "recording/thinning.hpp"

namespace traindiff::compare {
namespace {

Finding defect_of(const Recording& run) {
  if (run.defect().empty()) return {};
  return finding::Incomplete{run.folder().filename(), run.defect()};
}

Finding nan_in(const Recording& run) {
  for (const Training& training : run.trainings()) {
    for (const NanSighting& nan : training.nans) {
      if (nan.moment.phase == Phase::kInitial) continue;  // It may yet be overwritten.
      return finding::NanHides{nan.tensor.kind == Kind::kLoss ? "" : nan.tensor.name,
                               nan.moment.phase == Phase::kFinal, nan.moment.step};
    }
  }
  return {};
}

// Two runs that only load a finished training agree, whatever the training would do.
Finding idleness_of(const Recording& run) {
  const std::vector<std::string>& checkpoints = run.manifest().artifacts.idle_on;
  if (run.has_trained() || checkpoints.empty()) return {};
  return finding::NothingLeftToTrain{checkpoints};
}

Finding unread_in(const Recording& run) {
  const auto unread = run.first<note::Skipped>();
  return unread ? Finding(finding::Unread{unread->text}) : Finding();
}

Finding why_nothing_was_seen(const Recording& run) {
  if (run.manifest().marked) return finding::NoStepInMarks();
  return run.has<note::Python>() ? Finding(finding::NothingSeen()) : finding::AgentNotLoaded();
}

finding::Unsized unsized_in(const Report& report, const Recording& a, const Recording& b) {
  finding::Unsized unsized;
  for (const TensorRow& row : report.differing) {
    if (!is_unsized(row)) continue;
    ++unsized.count;
    unsized.bytes += element_count(row.a->shape) * dtype_size(row.a->dtype);
  }
  for (const Recording* run : {&a, &b}) {
    unsized.lacked_room |= unsized.count > 0 && (run->manifest().artifacts.lacked_room ||
                                                 ValueIndex(run->folder()).has_overflowed());
  }
  return unsized;
}

void note_unsized(Report& report, const Recording& a, const Recording& b) {
  std::erase_if(report.notes, [](const Finding& note) { return note.as<finding::Unsized>(); });
  const finding::Unsized unsized = unsized_in(report, a, b);
  if (unsized.count > 0) report.notes.add(unsized);
  report.max_abs_is_bound =
      unsized.count > 0 || (a.is_of_passes() && report.max_abs) ||
      std::any_of(report.notes.begin(), report.notes.end(), [](const Finding& note) {
        return note.as<finding::UnlistedTensors>() != nullptr;
      });
}

class Judge {
 public:
  Judge(const Recording& a, const Recording& b, const CompareOptions& options)
      : a_(a), b_(b), in_a_(a), in_b_(b), options_(options) {}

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
    report_.steps_are_passes = a_.is_of_passes();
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
    if (comparison.report.verdict == Verdict::kDifferent) note_unsized(comparison.report, a_, b_);
    return comparison;
  }

 private:
  void add_state() {
    for (const Mismatch& mismatch : divergence_.final) {
      report_.differing.push_back(row_of(mismatch, in_a_, in_b_, options_.tolerance));
    }
    if (!divergence_.first.empty()) {
      const Mismatch& first = divergence_.first.front();
      report_.first_divergence = {.step = first.first_step,
                                  .at_exit = first.either().moment.phase == Phase::kFinal,
                                  .tensor = row_of(first, in_a_, in_b_, {})};
      if (first.either().tensor.is_evaluation()) {
        report_.first_divergence->tensor = {first.either().tensor.name, Kind::kOutput,
                                            first.either().place.rank};
        report_.notes.add(finding::EvaluationDiffers{first.either().tensor.name});
      }
    } else if (divergence_.lengths) {
      report_.first_divergence = {.step = divergence_.lengths->first_unshared()};
      if (!report_.differing.empty()) report_.first_divergence->tensor = report_.differing.front();
    }
    if (!report_.first_divergence && !divergence_.loose_outputs.empty()) {
      report_.first_divergence = {.tensor = {divergence_.loose_outputs.front(), Kind::kOutput}};
      report_.notes.add(finding::LooseOutputsDiffer{divergence_.loose_outputs});
    }
    if (divergence_.unlisted_final > 0)
      report_.notes.add(finding::UnlistedTensors{divergence_.unlisted_final});
    if (divergence_.lengths) report_.notes.add(finding::UnequalLengths{*divergence_.lengths});
    report_.facts.compared =
        report_.tensors > 0 && (report_.steps > 0 || a_.has<note::CallsModel>());
    if (!divergence_.differs() && report_.differing.empty()) return;
    if (!may_be_close()) {
      report_.facts.differs = true;
    } else if (const finding::Unsized unsized = unsized_in(report_, a_, b_); unsized.count > 0) {
      report_.facts.doubts.add(finding::ToleranceLacksValues{unsized});
    } else {
      report_.facts.is_close = true;
    }
  }

  void add_files() {
    files_ = compare_files(a_, b_, options_);
    for (TensorRow& row : files_.report.differing) size_by_digests(row, in_a_, in_b_, {});
    add_file_comparison(report_, files_);
    report_.files = files_.compared.size();
    if (report_.steps == 0 && divergence_.tensors == 0)
      report_.notes.add_names<finding::RestsOnFiles>(files_.compared);
  }

  void add_skipped() {
    Findings& skipped = report_.skipped;
    for (const Recording* run : {&a_, &b_}) {
      for (const auto& unread : run->notes<note::Skipped>())
        skipped.add(finding::Quoted{unread.text});
    }
    skipped.add_names<finding::OneSidedBystanders>(divergence_.uncompared);
    skipped.add_names<finding::CopiesOfStart>(divergence_.copies_of_start);
    skipped.add_names<finding::UnfinishedOutputs>(divergence_.unfinished_outputs);
    if (divergence_.split_step) skipped.add(finding::SplitStep{*divergence_.split_step});
    if (divergence_.has_unpaired_evaluations) skipped.add(finding::UnpairedEvaluations());
    if (!options_.filter.include.empty() || !options_.filter.exclude.empty())
      skipped.add(finding::FilteredTensors());
    if (a_.manifest().outcome.stopped && b_.manifest().outcome.stopped)
      skipped.add(finding::AfterStepLimit{*report_.steps});
  }

  void add_thinning() {
    const int64_t every = std::max(a_.manifest().every, b_.manifest().every);
    if (every == 1 || report_.steps == 0) return;
    report_.skipped.add(finding::Thinned{every});
    const auto is_left_out = [&](int64_t step) {
      return is_thinned(step, a_.manifest().every) || is_thinned(step, b_.manifest().every);
    };
    const std::optional<Divergence>& first = report_.first_divergence;
    if (!first || !first->step) return;
    const int64_t before = *first->step - (first->at_exit ? 0 : 1);
    int64_t last_whole = before;
    while (is_left_out(last_whole)) --last_whole;
    if (last_whole != before) report_.notes.add(finding::LastSeenEqual{last_whole, *first->step});
  }

  // Why runs in which no difference is found may still not be called the same, the gravest first.
  void add_doubts() {
    Findings doubts;
    const auto for_each_run = [&](Finding (*doubt_in)(const Recording&)) {
      for (const Recording* run : {&a_, &b_}) doubts.add(doubt_in(*run));
    };
    for_each_run(defect_of);
    for_each_run(idleness_of);
    doubts.add(report_.facts.doubts);
    if (!report_.facts.compared)
      doubts.add(report_.steps == 0 ? why_nothing_was_seen(a_) : finding::NoFinalTensor());
    for_each_run(nan_in);
    for_each_run(unread_in);
    report_.facts.doubts = std::move(doubts);
  }

  // A tolerance judges the final state, the only one whose values both runs have stored.
  bool may_be_close() const {
    const auto is_output = [](const Mismatch& each) {
      return each.either().tensor.kind == Kind::kOutput;
    };
    // Outputs that follow from other weights are as close as those are.
    const bool has_other_outputs =
        a_.is_of_passes()
            ? !divergence_.first.empty()
            : report_.differing.empty() &&
                  (!divergence_.loose_outputs.empty() ||
                   std::any_of(divergence_.first.begin(), divergence_.first.end(), is_output));
    return !options_.tolerance.is_exact() && !divergence_.lengths && !has_other_outputs &&
           std::all_of(
               report_.differing.begin(), report_.differing.end(),
               [](const TensorRow& row) { return row.within_tolerance || is_unsized(row); });
  }

  bool is_about_outputs() const {
    const std::optional<Divergence>& first = report_.first_divergence;
    return first && (a_.is_of_passes() || first->tensor.kind == Kind::kOutput);
  }

  void sum_up() {
    conclude(report_);
    const Findings& doubts = report_.facts.doubts;
    if (report_.verdict == Verdict::kInconclusive) {
      report_.headline = finding::NoVerdict();
      return;
    }
    if (report_.verdict == Verdict::kDifferent) {
      report_.headline = finding::RunsDiffer();
      if (!a_.defect().empty() || !b_.defect().empty()) report_.warnings.add(doubts.front());
      if (a_.is_of_passes() && !options_.tolerance.is_exact())
        report_.notes.add(finding::ToleranceNeedsCompare());
      if (report_.differing.empty() && doubts.empty() && !is_about_outputs())
        report_.notes.add(finding::FinalStatesEqualAgain());
    } else {
      report_.headline = report_.verdict == Verdict::kClose
                             ? Finding(finding::FinalStatesClose())
                             : finding::RunsAgree{report_.runs, scope_of(report_)};
    }
    if (!report_.differing.empty() || doubts.empty()) update_max_abs(report_);
    if (is_about_outputs()) bound_by_first_divergence(report_);
  }

  const Recording& a_;
  const Recording& b_;
  RecordedValues in_a_;
  RecordedValues in_b_;
  const CompareOptions& options_;
  RecordingDivergence divergence_;
  FileComparison files_;
  Report report_;
};

}  // namespace

RecordingComparison compare_recordings(const Recording& a, const Recording& b,
                                       const CompareOptions& options) {
  if (a.covers_passes() == b.covers_passes()) return Judge(a, b, options).judge();
  const Recording left = a.without_passes();
  const Recording right = b.without_passes();
  RecordingComparison comparison = Judge(left, right, options).judge();
  if (a.has<note::CallsModel>() || b.has<note::CallsModel>())
    comparison.report.skipped.add(finding::OldReleaseLacksPasses());
  return comparison;
}

std::map<Digest, Digest> sought_in_replay(const Report& report, const Recording& a,
                                          const Recording& b) {
  std::map<Digest, Digest> sought;
  const ValueIndex in_b(b.folder());
  // What did not fit was trained, so no short replay would come upon it.
  if (!report.max_abs_is_bound || ValueIndex(a.folder()).has_overflowed()) return sought;
  for (const TensorRow& row : report.differing) {
    if (is_unsized(row) && in_b.has(row.digests->back()))
      sought.emplace(row.digests->front(), row.digests->back());
  }
  return sought;
}

void size_sought(Report& report, const Recording& a, const Recording& b, const Recording& replay) {
  if (!report.max_abs_is_bound) return;
  const RecordedValues in_replay(replay);
  const RecordedValues in_b(b);
  for (TensorRow& row : report.differing) size_by_digests(row, in_replay, in_b, {});
  if (report.first_divergence)
    size_by_digests(report.first_divergence->tensor, in_replay, in_b, {});
  update_max_abs(report);
  if (a.is_of_passes()) bound_by_first_divergence(report);
  note_unsized(report, a, b);
}

void size_first_divergence(RecordingComparison& comparison, const Recording& b,
                           const Recording& replay) {
  const Mismatch& original = comparison.divergence.first.front();
  if (!original.a || !original.b || comparison.drift_leads || original.a->tensor.is_evaluation())
    return;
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
    if (b.is_of_passes()) bound_by_first_divergence(comparison.report);
  }
}

}  // namespace traindiff::compare
