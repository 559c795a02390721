// The two sides run other code. `compare` says more, from the signature of the difference.
#include <fmt/core.h>

#include "causes/definition.hpp"

namespace traindiff::causes {
namespace {

void suspect_change(const ChangedConditions& changed, Suspects& suspects) {
  const std::optional<Change>& command = changed.changes.command;
  if (!command) return;
  suspects.push_back(
      {Tier::kFitting,
       new_cause(CauseId::kImplementation, fmt::format("`{}` vs `{}`", *command->a, *command->b))});
}

}  // namespace

Definition define_implementation() {
  return {.summary = "the runs had different commands", .suspect_change = suspect_change};
}

}  // namespace traindiff::causes
