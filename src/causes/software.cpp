// The runs loaded other packages, modules or libraries.
#include <algorithm>

#include "base/text.hpp"
#include "causes/definition.hpp"

namespace traindiff::causes {
namespace {

// An upgrade changes many packages at once, and any of them may be the one.
constexpr size_t kMostListed = 16;

// The system's libraries differ between most machines, and seldom move more than the last bits.
bool is_system_library(const Change& change) {
  const SoftwareFact fact(change.name);
  return fact.topic == SoftwareTopic::kBinary && fact.subject.find(".so.") != std::string::npos;
}

void suspect_change(const ChangedConditions& changed, Suspects& suspects) {
  const std::vector<Change>& changes = changed.changes.software;
  if (changes.empty()) return;
  Cause cause = new_cause(CauseId::kSoftware, describe(changes, "no", kMostListed));
  for (const Change& change : changes) {
    if (const SoftwareFact fact(change.name); fact.topic == SoftwareTopic::kPackage)
      cause.packages.push_back({fact.subject, change.a.value_or(""), change.b.value_or("")});
  }
  const auto [topic, subject] = SoftwareFact(changes.front().name);
  if (topic == SoftwareTopic::kModified) {
    cause.fix = "pip install --force-reinstall --no-deps " + subject + "==VERSION";
  } else if (topic == SoftwareTopic::kShadowed) {
    cause.fix = "remove the other copy of " + subject + ", or take its folder off the import path";
  } else if (cause.packages.size() == 1 && !cause.packages.front().good.empty() &&
             topic == SoftwareTopic::kPackage) {
    cause.fix = "pip install " + shell_quoted(subject + "==" + cause.packages.front().good);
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
  return {
      .summary = "the runs loaded different software",
      .fix =
          "install the same versions for both; `traindiff bisect` finds the packages that matter",
      .suspect_change = suspect_change};
}

}  // namespace traindiff::causes
