#include "diagnose/search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace traindiff {
namespace {

constexpr int kScreeningReruns = 2;
constexpr int kConfirmingReruns = 8;
constexpr int kMostReruns = 30;
constexpr double kLuck = 0.002;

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

int RerunCounts::odd_runs() const {
  std::map<uint64_t, int> groups = {{0, 1}};
  int largest = 1;
  for (const uint64_t departure : departures) largest = std::max(largest, ++groups[departure]);
  return reruns() + 1 - largest;
}

double chance_of_luck(const RerunCounts& pinned, const RerunCounts& released) {
  const double released_runs = released.reruns() + 1;
  const double all_runs = released_runs + pinned.reruns() + 1;
  double chance = 1;
  for (int i = 0; i < released.odd_runs(); ++i) chance *= (released_runs - i) / (all_runs - i);
  return chance;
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

void Search::rerun(PinSet pins) {
  const Rerun outcome = laboratory_.rerun(pins);
  if (outcome.failed) {
    counts(pins).failed = true;
  } else {
    counts(pins).departures.push_back(outcome.departure);
  }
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

// False if the set turns out not to be enough: a cause that seldom shows was released by luck.
bool Search::confirm(PinSet pins) {
  if (!try_pins(pins, kConfirmingReruns).agrees()) return false;
  for (const PinSet pin : each_of(pins)) {
    while (true) {
      const RerunCounts pinned = counts(pins);
      const RerunCounts released = counts(pins & ~pin);
      if (!pinned.agrees()) return false;
      if (chance_of_luck(pinned, released) <= kLuck || released.failed) break;
      const bool may_release = released.reruns() < kMostReruns;
      const bool may_pin = pinned.reruns() < kMostReruns && released.odd_runs() >= 3;
      if (!may_release && !may_pin) break;
      rerun(may_pin && (!may_release || pinned.reruns() <= released.reruns() + 2) ? pins
                                                                                  : pins & ~pin);
    }
  }
  return true;
}

SearchResult Search::result_for(std::optional<PinSet> pins) {
  SearchResult result{.unusable = unusable_};
  if (!pins || !counts(*pins).agrees()) return result;
  result.sufficient = pins;
  result.pinned = counts(*pins);
  for (const PinSet pin : each_of(*pins)) {
    const RerunCounts released = counts(*pins & ~pin);
    const bool proved = result.pinned.reruns() >= kConfirmingReruns &&
                        chance_of_luck(result.pinned, released) <= kLuck;
    result.members.push_back({pin, released, proved});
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

}  // namespace traindiff
