#include "compare/replicas/rank_verdict.hpp"

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "compare/runs/recording_values.hpp"
#include "recording/ranks.hpp"

namespace traindiff::compare {
namespace {

bool report_lost_ranks(Report& report, const Recording& recording) {
  if (recording.lost_ranks().empty()) return false;
  report.verdict = Verdict::kError;
  report.headline = finding::RankIsMissing();
  report.reason = finding::LostRanks{recording.folder().filename(), recording.lost_ranks()};
  // The survivors' final states are those of whatever step they had reached.
  report.differing.clear();
  report.max_abs.reset();
  if (report.first_divergence && report.first_divergence->at_exit) report.first_divergence.reset();
  return true;
}

// Two ranks cannot outvote each other, but the one that left the other run first is the odd one.
void break_tie(ReplicaDrift& drift, const RecordingDivergence& between_runs) {
  const auto departure = [&](int rank) {
    const auto found = between_runs.by_rank.find(rank);
    return found == between_runs.by_rank.end()
               ? std::pair(std::numeric_limits<int64_t>::max(), int64_t{0})
               : std::pair(found->second.step, -static_cast<int64_t>(found->second.tensors));
  };
  if (drift.usual_ranks.size() != drift.odd_ranks.size() ||
      departure(drift.first.a->place.rank) >= departure(drift.first.b->place.rank)) {
    return;
  }
  std::swap(drift.usual_ranks, drift.odd_ranks);
  std::swap(drift.first.a, drift.first.b);
  if (drift.setting) std::swap(drift.setting->a, drift.setting->b);
}

void describe_replicas(Report& report, const ReplicaCheck& check) {
  report.warnings.add(check.warnings);
  if (check.ranks == 0 || report.verdict != Verdict::kIdentical) return;
  report.qualifiers.add(
      finding::RanksRepeat{check.ranks, check.replicated, !check.warnings.empty(), check.own});
}

TensorRow row_across_ranks(const Mismatch& mismatch, RecordedValues& values) {
  TensorRow row = row_of(mismatch, values, values, {});
  row.rank = mismatch.b->place.rank;
  return row;
}

void report_drift(RecordingComparison& comparison, const Recording& where) {
  Report& report = comparison.report;
  const ReplicaDrift& drift = *comparison.drift;
  const std::optional<Divergence>& between_runs = report.first_divergence;
  const bool at_exit = drift.first.b->moment.phase == Phase::kFinal;
  comparison.drift_leads = !between_runs || !between_runs->step ||
                           std::pair(drift.first.first_step, at_exit) <=
                               std::pair(between_runs->step, between_runs->at_exit);
  const Verdict of_runs = report.verdict;
  conclude_different(report);
  if (!comparison.drift_leads && of_runs == Verdict::kDifferent) return;

  report.headline = finding::ReplicasDrift{
      .runs_agree = comparison.runs_agree,
      .runs_differ = of_runs == Verdict::kDifferent,
      .run = comparison.runs_agree || comparison.drifts_in_both ? "" : where.folder().filename(),
      .odd = drift.odd_ranks,
      .usual = drift.usual_ranks};
  if (!comparison.drift_leads) return;
  RecordedValues values(where);
  report.first_divergence = {.step = drift.first.first_step,
                             .at_exit = at_exit,
                             .tensor = row_across_ranks(drift.first, values)};
  if (!report.differing.empty()) return;
  for (const Mismatch& mismatch : drift.final)
    report.differing.push_back(row_across_ranks(mismatch, values));
  update_max_abs(report);
}

}  // namespace

void judge_ranks(RecordingComparison& comparison, const Recording& a, const Recording& b,
                 const NamePredicate& wanted) {
  Report& report = comparison.report;
  if (report_lost_ranks(report, a) || report_lost_ranks(report, b)) return;
  if ((a.rank_count() < 2 && b.rank_count() < 2) || a.is_of_passes() || b.is_of_passes()) return;
  ReplicaCheck in_a = check_replicas(a, wanted);
  // Equal runs have equal replicas, unless one recording holds steps that the other left out.
  const bool is_alike = comparison.runs_agree && a.manifest().every == b.manifest().every &&
                        a.trainings().size() == b.trainings().size();
  ReplicaCheck in_b = is_alike ? in_a : check_replicas(b, wanted);
  if (!in_a.drift && !in_b.drift) {
    report.warnings.add(in_b.warnings);
    return describe_replicas(report, in_a);
  }
  comparison.drifts_in_both = in_a.drift && in_b.drift;
  const bool a_is_first =
      !in_b.drift || (in_a.drift && in_a.drift->first.first_step <= in_b.drift->first.first_step);
  comparison.drift = std::move(a_is_first ? in_a.drift : in_b.drift);
  break_tie(*comparison.drift, comparison.divergence);
  report_drift(comparison, a_is_first ? a : b);
}

}  // namespace traindiff::compare
