// The runs loaded other packages, modules or libraries.
#include <algorithm>

#include "causes/definition.hpp"

namespace traindiff::causes {
namespace {

// The system's libraries differ between most machines, and seldom move more than the last bits.
bool is_system_library(const Change& change) {
  const SoftwareFact fact(change.name);
  return fact.topic == SoftwareTopic::kBinary && fact.subject.find(".so.") != std::string::npos;
}

void suspect_change(const ChangedConditions& changed, Suspects& suspects) {
  const std::vector<Change>& changes = changed.changes.software;
  if (changes.empty()) return;
  Cause cause = new_cause(CauseId::kSoftware, describe(changes, "no"));
  const auto [topic, subject] = SoftwareFact(changes.front().name);
  if (topic == SoftwareTopic::kModified) {
    cause.fix = "pip install --force-reinstall --no-deps " + subject + "==VERSION";
  } else if (topic == SoftwareTopic::kShadowed) {
    cause.fix = "remove the other copy of " + subject + ", or take its folder off the import path";
  } else if (topic == SoftwareTopic::kModule) {
    cause.file = subject;
    cause.fix = "run the same code on both sides; `git diff` may show what changed";
  }
  const Tier tier = !std::all_of(changes.begin(), changes.end(), is_system_library)
                        ? Tier::kObserved
                    : changed.looks_like_rounding ? Tier::kFitting
                                                  : Tier::kFaint;
  suspects.push_back({tier, std::move(cause)});
}

}  // namespace

Definition define_software() {
  return {.summary = "the runs loaded different software",
          .fix = "install the same versions for both",
          .suspect_change = suspect_change};
}

}  // namespace traindiff::causes
