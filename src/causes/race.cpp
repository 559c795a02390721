// Threads, workers or pools deliver in a varying order.
#include <fmt/core.h>

#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/statements.hpp"

namespace traindiff::causes {
namespace {

using What = note::Concurrency::What;

Tier tier_of(What what, const Evidence& evidence) {
  if (what == What::kProcess) return Tier::kContradicted;
  if (what != What::kUnorderedResults)
    return evidence.starts_differently() ? Tier::kFaint : Tier::kPossible;
  if (evidence.starts_differently()) return Tier::kPossible;
  return evidence.same_batches_in_another_order() ? Tier::kObserved : Tier::kFitting;
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  for (const auto& start : evidence.a.notes<note::Concurrency>()) {
    const bool is_unordered = start.what == What::kUnorderedResults;
    const bool is_reordered = evidence.same_batches_in_another_order();
    Cause cause =
        new_cause(CauseId::kRace,
                  fmt::format("this line {} {}; {}", is_unordered ? "asks for" : "starts",
                              spelling(start.what),
                              is_reordered ? "both runs had the same batches, in another order"
                                           : evidence.symptom()));
    if (is_unordered && evidence.a.has<note::Loader>() &&
        evidence.differing(Kind::kBatch, "loader") != nullptr) {
      cause.fix = is_reordered ? "DataLoader(..., in_order=True)"
                               : "DataLoader(..., in_order=True)  # likewise, take a pool's "
                                 "results in the order of submission";
    }
    suspects.push_back({tier_of(start.what, evidence), placed(cause, start.at, evidence.a)});
  }
}

void locate(Cause& cause, const NeededPin& needed) {
  if (needed.guess != nullptr) cause.fix = needed.guess->fix;
  const Recording& plain = *needed.laboratory.series(0).reference;
  std::vector<note::Concurrency> unordered = plain.notes<note::Concurrency>();
  std::erase_if(unordered, [](const auto& start) { return start.what != What::kUnorderedResults; });
  if (!unordered.empty() && unordered.front().at == unordered.back().at)
    return place_at(cause, unordered.front().at, plain);
  locate_by_chance(cause, needed.released(), needed.laboratory);
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_python()) return {};
  // Threads that take turns may do all their work before the first step, which saves nothing.
  return {
      {.pin = {"workers in order", experiment::Reach::kScheduling, asking_for(request::Ordered())},
       .cause = new_cause(CauseId::kRace),
       .locate = locate,
       .timing = Timing::kCostUnlessFaster}};
}

}  // namespace

Definition define_race() {
  return {.summary = "threads or workers run in a varying order",
          .fix = "take results in the order of submission, and give each thread its own generator",
          .suspect = suspect,
          .pins = pins,
          .can_outlast_its_pins = true};
}

}  // namespace traindiff::causes
