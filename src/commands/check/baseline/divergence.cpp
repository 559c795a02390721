#include "commands/check/baseline/divergence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "compare/runs/step_history.hpp"

namespace traindiff {
namespace {

using Part = Baseline::Part;
using Step = Baseline::Step;
using Pair = BaselineDivergence::Pair;
using Digests = std::map<Kind, std::string>;

History::Cell cell_of(bool is_equal) {
  return {is_equal ? History::State::kEqual : History::State::kDifferent};
}

// For each kind that either side has, whether the two are equal.
std::map<Kind, bool> compare_kinds(const Digests& a, const Digests& b) {
  std::map<Kind, bool> equal;
  for (const auto& [kind, digest] : b) equal[kind] = false;
  for (const auto& [kind, digest] : a) equal[kind] = b.contains(kind) && b.at(kind) == digest;
  return equal;
}

class PartComparison {
 public:
  PartComparison(const Part& a, const Part& b, const Baseline::Detail& detail,
                 BaselineDivergence& result)
      : a_(a), b_(b), detail_(detail), result_(result) {
    std::map<std::string, size_t> numbers;
    for (const Part* side : {&a, &b}) {
      for (const Baseline::Item& item : side->items) {
        const size_t number = numbers.try_emplace(item.tensor.key(), pairs_.size()).first->second;
        if (number == pairs_.size()) pairs_.push_back({&a});
        (side == &a ? pairs_[number].a : pairs_[number].b) = &item;
      }
    }
  }

  void compare_steps() {
    auto a = a_.steps.begin();
    auto b = b_.steps.begin();
    while (a != a_.steps.end() && b != b_.steps.end()) {
      // Only a run that was stopped and resumed has an exit and a start in its middle.
      const auto order = a->moment <=> b->moment;
      if (order == 0) compare_step(*a, *b);
      if (order <= 0) ++a;
      if (order >= 0) ++b;
    }
  }

  void compare_final_states() {
    std::set<Kind> kinds;
    for (const auto& [kind, is_equal] : compare_kinds(a_.final_digests, b_.final_digests)) {
      if (is_equal || !is_training_state(kind)) continue;
      kinds.insert(kind);
      if (!detail_.kinds.contains(kind)) result_.unlisted_final_kinds.insert(kind);
    }
    BaselineDivergence::First first{&a_, {a_.updates, Phase::kFinal}};
    for (Pair& pair : pairs_) {
      const std::string a = pair.a != nullptr ? pair.a->final_digest : "";
      const std::string b = pair.b != nullptr ? pair.b->final_digest : "";
      const Declaration& tensor = pair.tensor();
      if (a.empty() && b.empty()) continue;
      if (tensor.bystander && (a.empty() || b.empty())) {
        result_.uncompared.push_back(tensor.name);
        continue;
      }
      if (a_.file.empty())
        history().mark_final(history().row(tensor.kind, tensor.name), cell_of(a == b));
      if (a == b) continue;
      kinds.insert(tensor.kind);
      result_.final.push_back(pair);
      first.tensors.push_back(pair);
    }
    first.kinds = {kinds.begin(), kinds.end()};
    // Final states after other numbers of steps differ as a matter of course.
    if (a_.updates == b_.updates) offer(std::move(first));
  }

 private:
  History& history() { return result_.history; }

  void compare_step(const Step& a, const Step& b) {
    const int64_t step = a.moment.step;
    BaselineDivergence::First first{&a_, a.moment, {}, {}, a.loss, b.loss};
    const bool has_marks = !a.marks.empty() && !b.marks.empty();
    for (const auto& [kind, is_equal] : compare_kinds(a.digests, b.digests)) {
      if (!is_equal && is_training_state(kind)) first.kinds.push_back(kind);
      if (!is_equal && kind == Kind::kBatch && !other_batch_) other_batch_ = step;
      if (detail_.stride > 1 || !detail_.kinds.contains(kind)) {
        history().mark(history().row(kind, "(all)"), step, cell_of(is_equal));
      }
    }
    for (Pair& pair : pairs_) {
      if (!has_marks) break;
      const std::string_view in_a = pair.a != nullptr ? a.mark(pair.a - a_.items.data()) : "";
      const std::string_view in_b = pair.b != nullptr ? b.mark(pair.b - b_.items.data()) : "";
      if (in_a.empty() && in_b.empty()) continue;
      history().mark(history().row(pair.tensor().kind, pair.tensor().name), step,
                     cell_of(in_a == in_b));
      if (in_a == in_b || pair.first_step) continue;
      pair.first_step = step;
      first.tensors.push_back(pair);
    }
    if (!a.loss.empty() && !b.loss.empty()) {
      add_losses(history(), step, "baseline", std::strtod(a.loss.c_str(), nullptr), "this run",
                 std::strtod(b.loss.c_str(), nullptr));
    }
    std::vector<Pair> parameters = first.tensors;
    std::erase_if(parameters,
                  [](const Pair& pair) { return pair.tensor().kind != Kind::kParameter; });
    offer(std::move(first));
    if (result_.first && result_.first->part == &a_ && result_.first->parameters.empty()) {
      result_.first->parameters = std::move(parameters);
    }
  }

  void offer(BaselineDivergence::First first) {
    const auto order = [](const BaselineDivergence::First& each) {
      return std::tuple(!each.part->file.empty(), each.moment, each.kinds.front());
    };
    if (first.kinds.empty() || (result_.first && order(*result_.first) <= order(first))) return;
    std::stable_sort(first.tensors.begin(), first.tensors.end(),
                     [](const Pair& left, const Pair& right) {
                       return left.tensor().kind < right.tensor().kind;
                     });
    first.other_batch = other_batch_;
    result_.first = std::move(first);
  }

  const Part& a_;
  const Part& b_;
  const Baseline::Detail& detail_;
  BaselineDivergence& result_;
  std::vector<Pair> pairs_;
  std::optional<int64_t> other_batch_;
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

void compare_extent(const Part* a, const Part* b, BaselineDivergence& result) {
  const int64_t in_a = a != nullptr ? a->updates : 0;
  const int64_t in_b = b != nullptr ? b->updates : 0;
  if (in_a == in_b || !result.extent.empty()) return;
  const int rank = (a != nullptr ? a : b)->rank;
  result.extent = fmt::format("the baseline has {} and this run {}{}", counted(in_a, "step"), in_b,
                              rank == 0 ? "" : fmt::format(" on rank {}", rank));
  result.first_unshared_step = std::min(in_a, in_b) + 1;
}

}  // namespace

BaselineDivergence find_divergence(const Baseline& stored, const Baseline& run,
                                   bool run_was_cut_short) {
  BaselineDivergence result;
  for (const auto& [a, b] : pair_parts(stored, run)) {
    const std::string& file = (a != nullptr ? a : b)->file;
    if (run_was_cut_short && !file.empty()) continue;
    if (!run_was_cut_short) compare_extent(a, b, result);
    if (a == nullptr || b == nullptr) {
      if (!file.empty()) result.unpaired_files.push_back(file);
      continue;
    }
    PartComparison comparison(*a, *b, stored.detail, result);
    comparison.compare_steps();
    if (!run_was_cut_short) comparison.compare_final_states();
  }
  return result;
}

}  // namespace traindiff
