#include "experiment/search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace traindiff::experiment {
namespace {

constexpr int kScreeningReruns = 2;
constexpr int kConfirmingReruns = 8;

std::vector<PinSet> each_of(PinSet pins) {
  std::vector<PinSet> single;
  for (; pins != 0; pins &= pins - 1) single.push_back(PinSet{1} << std::countr_zero(pins));
  return single;
}

PinSet lower_half(PinSet pins) {
  const std::vector<PinSet> single = each_of(pins);
  return pins & (single[single.size() / 2] - 1);
}

}  // namespace

int RerunCounts::differing() const {
  return reruns() - static_cast<int>(std::count(departures.begin(), departures.end(), 0));
}

uint64_t RerunCounts::usual() const {
  std::map<uint64_t, int> groups = {{0, 1}};
  uint64_t largest = 0;
  for (const uint64_t departure : departures) {
    if (++groups[departure] > groups[largest]) largest = departure;
  }
  return largest;
}

int RerunCounts::odd_runs() const {
  const uint64_t common = usual();
  return reruns() + (common == 0 ? 0 : 1) -
         static_cast<int>(std::count(departures.begin(), departures.end(), common));
}

double rate_not_ruled_out(int agreeing_reruns) {
  return agreeing_reruns > 0 ? 1 - std::pow(0.05, 1.0 / agreeing_reruns) : 1;
}

RerunCounts& Search::counts(PinSet pins) {
  for (auto& [tried, found] : history_) {
    if (tried == pins) return found;
  }
  return history_.emplace_back(pins, RerunCounts()).second;
}

Rerun Search::rerun(PinSet pins, PinSet tested) {
  const Rerun outcome = laboratory_.rerun(pins, tested);
  if (outcome.failed) {
    counts(pins).failed = true;
  } else {
    counts(pins).departures.push_back(outcome.departure);
  }
  return outcome;
}

const RerunCounts& Search::try_pins(PinSet pins, int reruns) {
  while (counts(pins).agrees() && counts(pins).reruns() < reruns) rerun(pins);
  return counts(pins);
}

bool Search::seems_to_agree(PinSet pins) {
  // What differs under more pins differs under fewer.
  for (const auto& [tried, found] : history_) {
    if ((pins & ~tried) == 0 && found.differing() > 0) return false;
  }
  return try_pins(pins, kScreeningReruns).agrees();
}

void Search::drop_failing_pins(PinSet pins) {
  while (!std::has_single_bit(pins)) {
    const PinSet half = lower_half(pins);
    pins = try_pins(half, 1).failed ? half : pins & ~half;
  }
  unusable_ |= pins;
}

std::optional<PinSet> Search::first_that_agrees(const std::vector<PinSet>& ladder) {
  for (const PinSet rung : ladder) {
    for (PinSet pins = rung & ~unusable_; pins != 0; pins = rung & ~unusable_) {
      if (seems_to_agree(pins)) return pins;
      if (!counts(pins).failed) break;
      drop_failing_pins(pins);
    }
  }
  return std::nullopt;
}

// Releases whole groups at once, the worse explanations first.
PinSet Search::without_needless(PinSet pins, PinSet suspects) {
  if (suspects == 0 || seems_to_agree(pins & ~suspects)) return pins & ~suspects;
  if (std::has_single_bit(suspects)) return pins;
  const PinSet better = lower_half(suspects);
  return without_needless(without_needless(pins, suspects & ~better), better);
}

// A run is odd unless it gives the pinned result. A pin may also move a result that is steady
// without it, so until a released run has given the pinned result, the usual released one is not
// odd either. That only ever lowers the stake.
Proof Search::prove_member(PinSet pins, PinSet pin) {
  const PinSet released = pins & ~pin;
  const RerunCounts before = try_pins(released, 1);
  if (before.failed) return {};
  bool is_moved = !laboratory_.first_runs_agree(pins, released);
  const auto run = [&](bool with_cause) {
    const uint64_t usual = counts(released).usual();
    const Rerun outcome = rerun(with_cause ? released : pins, pin);
    if (outcome.failed) return RunOutcome::kUnclear;
    is_moved = is_moved && !(with_cause && outcome.repeats_pinned);
    const bool is_usual = !with_cause
                              ? outcome.departure == 0
                              : outcome.repeats_pinned || (is_moved && outcome.departure == usual);
    return is_usual ? RunOutcome::kUsual : RunOutcome::kOdd;
  };
  return prover_.prove(run, {before.reruns(), before.odd_runs()});
}

// False if the set turns out not to be enough: a cause that seldom shows was released by luck.
bool Search::confirm(PinSet pins) {
  for (const PinSet pin : each_of(pins)) {
    if (!counts(pins).agrees()) return false;
    proofs_[{pins, pin}] = prove_member(pins, pin);
  }
  return try_pins(pins, kConfirmingReruns).agrees();
}

SearchResult Search::result_for(std::optional<PinSet> pins) {
  SearchResult result{.unusable = unusable_};
  if (!pins || !counts(*pins).agrees()) return result;
  result.sufficient = pins;
  result.pinned = counts(*pins);
  for (const PinSet pin : each_of(*pins)) {
    result.members.push_back({pin, counts(*pins & ~pin), proofs_[{*pins, pin}]});
  }
  return result;
}

SearchResult Search::find_causes(const std::vector<PinSet>& ladder) {
  std::optional<PinSet> pins;
  try {
    while ((pins = first_that_agrees(ladder))) {
      const PinSet enough = *pins;
      pins = without_needless(enough, enough);
      if (confirm(*pins)) break;
      // A failure says nothing against the smaller sets, so the same one would be chosen again.
      if (counts(*pins).failed && counts(*pins).differing() == 0) drop_failing_pins(*pins);
    }
  } catch (const BudgetSpent&) {
    SearchResult result = result_for(pins);
    result.budget_spent = true;
    return result;
  }
  return result_for(pins);
}

}  // namespace traindiff::experiment
