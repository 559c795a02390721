#include "compare/runs/recording_divergence.hpp"

#include <algorithm>

#include "compare/runs/chains.hpp"
#include "compare/runs/walk.hpp"

namespace traindiff::compare {
namespace {

// An all-reduce spreads a difference to every rank at once. It began where most differs.
void sort_earliest_first(std::vector<Mismatch>& mismatches,
                         const std::map<int, RankDeparture>& by_rank) {
  const auto order = [&](const Mismatch& mismatch) {
    const Sighting& seen = mismatch.either();
    const auto departure = by_rank.find(seen.place.rank);
    const auto tensors =
        static_cast<int64_t>(departure == by_rank.end() ? 0 : departure->second.tensors);
    return std::tuple(mismatch.first_step, seen.moment.phase, seen.tensor.kind, -tensors,
                      seen.place.rank);
  };
  std::stable_sort(mismatches.begin(), mismatches.end(),
                   [&](const auto& left, const auto& right) { return order(left) < order(right); });
}

void keep_earliest(std::vector<Mismatch>& mismatches, const std::map<int, RankDeparture>& by_rank) {
  if (mismatches.size() < 2 * kMostListed) return;
  sort_earliest_first(mismatches, by_rank);
  mismatches.resize(kMostListed);
}

bool has_resumed(const Recording& run) {
  return std::any_of(run.trainings().begin(), run.trainings().end(),
                     [](const Training& each) { return each.place.part > 0 || each.shift != 0; });
}

// A run that was stopped and resumed evaluates at the start of each of its parts.
Evaluations evaluations_of(const Recording& a, const Recording& b) {
  if (!a.covers_passes() || !b.covers_passes()) return Evaluations::kNone;
  const bool is_resumed = a.has_trained() && a.manifest().command != b.manifest().command &&
                          (has_resumed(a) || has_resumed(b));
  return is_resumed ? Evaluations::kEquallyMany : Evaluations::kAll;
}

// How far threads and workers had come when a run was stopped is chance.
void compare_loose_outputs(const Recording& a, const Recording& b, Evaluations evaluations,
                           const NamePredicate& wanted, RecordingDivergence& result) {
  if (!a.defect().empty() || !b.defect().empty()) return;
  std::vector<std::string> names = names_that_differ(a.loose_outputs(), b.loose_outputs());
  std::erase_if(names, [&](const std::string& name) { return wanted && !wanted(name); });
  if (a.manifest().outcome.stopped || b.manifest().outcome.stopped) {
    result.unfinished_outputs = std::move(names);
    return;
  }
  if (evaluations != Evaluations::kAll) {
    result.has_unpaired_evaluations |= !names.empty();
    return;
  }
  result.loose_outputs = std::move(names);
  result.tensors += a.loose_outputs().size();
}

}  // namespace

RecordingDivergence find_divergence(const Recording& a, const Recording& b,
                                    const NamePredicate& wanted, bool list_all_final,
                                    const Observer& observe) {
  RecordingDivergence result;
  const Evaluations evaluations = evaluations_of(a, b);
  compare_loose_outputs(a, b, evaluations, wanted, result);
  for (const ChainPair& pair : pair_chains(a, b)) {
    keep_earliest(result.first, result.by_rank);
    keep_earliest(result.evidence, result.by_rank);
    const size_t listed = result.final.size();
    // A run that broke off has fewer steps for that reason alone.
    if (a.defect().empty() && b.defect().empty())
      result.add_lengths({length_of(pair.a), length_of(pair.b),
                          (pair.a.empty() ? pair.b : pair.a).front()->place.rank});
    if (!pair.a.empty() && !pair.b.empty()) {
      ChainReader in_a(a, pair.a);
      ChainReader in_b(b, pair.b);
      walk(in_a, in_b, result, wanted, observe, evaluations);
    }
    if (listed >= kMostListed && !list_all_final) {
      result.unlisted_final += result.final.size() - listed;
      result.final.resize(listed);
    }
  }
  sort_earliest_first(result.first, result.by_rank);
  sort_earliest_first(result.evidence, result.by_rank);
  return result;
}

}  // namespace traindiff::compare
