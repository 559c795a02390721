#include "causes/guesses.hpp"

#include <algorithm>

namespace traindiff::causes {
namespace {

std::vector<Cause> ranked(Suspects suspects) {
  std::stable_sort(suspects.begin(), suspects.end(), [](const Suspect& left, const Suspect& right) {
    return left.tier < right.tier;
  });
  std::vector<Cause> causes;
  for (Suspect& suspect : suspects) {
    const bool is_noise =
        suspect.tier == Tier::kContradicted && suspects.front().tier <= Tier::kFitting;
    const auto is_same = [&](const Cause& listed) { return is_same_cause(listed, suspect.cause); };
    if (!is_noise && std::none_of(causes.begin(), causes.end(), is_same))
      causes.push_back(std::move(suspect.cause));
  }
  return causes;
}

Suspects suspects_in(const Evidence* evidence, const ChangedConditions& changed) {
  Suspects suspects;
  for (const CauseId id : all_causes()) {
    const Definition& definition = definition_of(id);
    if (evidence != nullptr && definition.suspect != nullptr)
      definition.suspect(*evidence, suspects);
    if (definition.suspect_change != nullptr) definition.suspect_change(changed, suspects);
  }
  return suspects;
}

}  // namespace

std::vector<Cause> likely_causes(const Evidence& evidence) {
  ConditionChanges changes(conditions_of(evidence.a), conditions_of(evidence.b));
  if (!changes.software.empty() && evidence.first() != nullptr &&
      evidence.first()->either().moment.phase != Phase::kFinal)
    changes.rank_packages(evidence.b, evidence.step(), evidence.differing(Kind::kBatch) != nullptr);
  return ranked(
      suspects_in(&evidence, {changes, evidence.symptom(), evidence.looks_like_rounding()}));
}

std::vector<Cause> likely_causes(const ChangedConditions& changed) {
  return ranked(suspects_in(nullptr, changed));
}

bool is_about_conditions(const Cause& cause) {
  return definition_of(cause.id).suspect_change != nullptr;
}

}  // namespace traindiff::causes
