#include "baselines/divergence.hpp"

#include <algorithm>
#include <cstdlib>

#include "baselines/part_reader.hpp"
#include "compare/runs/step_history.hpp"
#include "compare/runs/walk.hpp"

namespace traindiff::baselines {
namespace {

using Part = Baseline::Part;
using Step = Baseline::Step;
using Pair = BaselineDivergence::Pair;
using First = BaselineDivergence::First;

// Walks one pair of parts, and says what the walk has found in terms of their items.
class PartComparison {
 public:
  PartComparison(const Part& a, const Part& b, bool with_final_state, BaselineDivergence& result)
      : a_(a), b_(b), in_a_(a, with_final_state), in_b_(b, with_final_state), result_(result) {}

  void run(const Baseline::Detail& detail) {
    compare::RecordingDivergence found;
    compare::walk(in_a_, in_b_, found, {},
                  [&](const compare::Meeting& met) { add_to_history(met, detail); });
    result_.uncompared.insert(result_.uncompared.end(), found.uncompared.begin(),
                              found.uncompared.end());
    for (const compare::Mismatch& mismatch : found.final) {
      const Kind kind = mismatch.either().tensor.kind;
      if (const std::optional<Pair> pair = pair_of(mismatch)) {
        result_.final.push_back(*pair);
      } else if (is_training_state(kind) && !detail.kinds.contains(kind)) {
        result_.unlisted_final_kinds.insert(kind);
      }
    }
    if (found.first.empty()) return;
    std::stable_sort(found.first.begin(), found.first.end(),
                     [](const compare::Mismatch& left, const compare::Mismatch& right) {
                       return std::pair(left.either().moment, left.either().tensor.kind) <
                              std::pair(right.either().moment, right.either().tensor.kind);
                     });
    offer(first_of(found));
  }

 private:
  void add_to_history(const compare::Meeting& met, const Baseline::Detail& detail) {
    const bool is_item =
        (met.a != nullptr ? in_a_.item_of(*met.a) : in_b_.item_of(*met.b)) != nullptr;
    const bool has_no_rows = detail.stride > 1 || !detail.kinds.contains(met.tensor.kind);
    if (a_.file.empty() && (is_item || (has_no_rows && !met.is_final)))
      compare::mark_meeting(result_.history, met);
    if (is_item || met.is_final || met.tensor.kind != Kind::kLoss) return;
    const std::string& a = in_a_.step()->loss;
    const std::string& b = in_b_.step()->loss;
    if (a.empty() || b.empty()) return;
    compare::add_losses(result_.history, met.step, "baseline", std::strtod(a.c_str(), nullptr),
                        "this run", std::strtod(b.c_str(), nullptr));
  }

  // Nothing for the digest of a whole kind.
  std::optional<Pair> pair_of(const compare::Mismatch& mismatch) const {
    const Pair pair{&a_, mismatch.a ? in_a_.item_of(mismatch.a->entry) : nullptr,
                    mismatch.b ? in_b_.item_of(mismatch.b->entry) : nullptr,
                    a_.file.empty() ? mismatch.first_step : std::nullopt};
    return pair.a != nullptr || pair.b != nullptr ? std::optional(pair) : std::nullopt;
  }

  static std::string loss_at(const Part& part, Moment moment) {
    const auto step = std::find_if(part.steps.begin(), part.steps.end(),
                                   [&](const Step& each) { return each.moment == moment; });
    return step == part.steps.end() ? "" : step->loss;
  }

  First first_of(const compare::RecordingDivergence& found) const {
    const Moment moment = found.first.front().either().moment;
    First first{.part = &a_,
                .moment = moment,
                .loss_a = loss_at(a_, moment),
                .loss_b = loss_at(b_, moment)};
    for (const compare::Mismatch& mismatch : found.first) {
      const compare::Sighting& seen = mismatch.either();
      const std::optional<Pair> pair = pair_of(mismatch);
      if (seen.moment == moment) {
        if (first.kinds.empty() || first.kinds.back() != seen.tensor.kind)
          first.kinds.push_back(seen.tensor.kind);
        if (pair) first.tensors.push_back(*pair);
      }
      if (pair && seen.tensor.kind == Kind::kParameter && seen.moment.phase != Phase::kFinal &&
          (first.parameters.empty() || first.parameters[0].first_step == pair->first_step)) {
        first.parameters.push_back(*pair);
      }
    }
    for (const compare::Mismatch& mismatch : found.evidence) {
      if (mismatch.either().tensor.kind == Kind::kBatch && mismatch.either().moment <= moment)
        first.other_batch = mismatch.first_step;
    }
    return first;
  }

  void offer(First first) {
    const auto order = [](const First& each) {
      return std::tuple(!each.part->file.empty(), each.moment, each.kinds.front());
    };
    if (!result_.first || order(first) < order(*result_.first)) result_.first = std::move(first);
  }

  const Part& a_;
  const Part& b_;
  PartReader in_a_;
  PartReader in_b_;
  BaselineDivergence& result_;
};

// Trainings of one rank that ran at once are paired by what they computed; files by their names,
// and then, since a name may hold a time, in their order.
std::vector<std::pair<const Part*, const Part*>> pair_parts(const Baseline& stored,
                                                            const Baseline& run) {
  std::vector<std::pair<const Part*, const Part*>> pairs;
  std::vector<const Part*> unpaired;
  for (const Part& part : stored.parts) pairs.emplace_back(&part, nullptr);
  for (const Part& part : run.parts) unpaired.push_back(&part);
  const auto pair_where = [&](const auto& alike) {
    for (auto& pair : pairs) {
      const Part& a = *pair.first;
      const auto b = std::find_if(unpaired.begin(), unpaired.end(), [&](const Part* other) {
        return a.rank == other->rank && a.file.empty() == other->file.empty() && alike(a, *other);
      });
      if (pair.second != nullptr || b == unpaired.end()) continue;
      pair.second = *b;
      unpaired.erase(b);
    }
  };
  pair_where([](const Part& a, const Part& b) {
    return a.file == b.file && a.final_digests == b.final_digests;
  });
  pair_where([](const Part& a, const Part& b) {
    return a.file == b.file &&
           (a.steps.empty() || b.steps.empty() || a.steps[0].digests == b.steps[0].digests);
  });
  const bool files_pair_up = stored.parts.size() == run.parts.size();
  pair_where([&](const Part& a, const Part&) { return a.file.empty() || files_pair_up; });
  for (const Part* part : unpaired) pairs.emplace_back(nullptr, part);
  return pairs;
}

void compare_lengths(const Part* a, const Part* b, BaselineDivergence& result) {
  const finding::StepCounts steps{a != nullptr ? a->updates : 0, b != nullptr ? b->updates : 0,
                                  (a != nullptr ? a : b)->rank};
  if (steps.a != steps.b && !result.lengths) result.lengths = steps;
}

}  // namespace

BaselineDivergence find_divergence(const Baseline& stored, const Baseline& run,
                                   bool run_was_cut_short) {
  BaselineDivergence result;
  if (!run_was_cut_short)
    result.loose_outputs = compare::names_that_differ(stored.loose_outputs, run.loose_outputs);
  for (const auto& [a, b] : pair_parts(stored, run)) {
    const std::string& file = (a != nullptr ? a : b)->file;
    if (run_was_cut_short && !file.empty()) continue;
    if (!run_was_cut_short) compare_lengths(a, b, result);
    if (a == nullptr || b == nullptr) {
      if (!file.empty()) result.unpaired_files.push_back(file);
      continue;
    }
    PartComparison(*a, *b, !run_was_cut_short, result).run(stored.detail);
  }
  return result;
}

}  // namespace traindiff::baselines
