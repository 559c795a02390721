#include "causes/replica_drift.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "recording/ranks.hpp"

namespace traindiff::causes {
namespace {

std::string who_differs(const compare::ReplicaDrift& drift) {
  const std::string odd = ranks_phrase(drift.odd_ranks);
  return fmt::format("{} {} from {}{}", odd, drift.odd_ranks.size() == 1 ? "differs" : "differ",
                     ranks_phrase(drift.usual_ranks),
                     drift.has_majority() ? "" : " (no value is held by most ranks)");
}

}  // namespace

std::string setting_phrase(const compare::Mismatch& setting) {
  const std::string& whole = setting.either().tensor.name;
  const std::string name = whole == kStateSize ? "the number of parameters with optimizer state"
                                               : whole.substr(kSettingPrefix.size());
  if (!setting.a || !setting.b || !setting.a->entry.value || !setting.b->entry.value)
    return name + " differs";
  const auto a = std::bit_cast<double>(*setting.a->entry.value);
  const auto b = std::bit_cast<double>(*setting.b->entry.value);
  const bool look_alike = fmt::format("{:g}", a) == fmt::format("{:g}", b);
  return look_alike ? fmt::format("{} is {} vs {}", name, a, b)
                    : fmt::format("{} is {:g} vs {:g}", name, a, b);
}

Cause drift_cause(const compare::ReplicaDrift& drift) {
  const compare::Sighting& odd = *drift.first.b;
  const std::string& name = odd.tensor.name;
  const int64_t step = *drift.first.first_step;
  Cause cause = new_cause(CauseId::kReplicaDrift);
  std::string symptom;
  if (odd.moment.phase == Phase::kInitial) {
    symptom = fmt::format("{} before the first update{}", name,
                          step > 0 ? fmt::format(" after the resume at step {}", step) : "");
    cause.fix =
        "use the same seed on every rank, or load on every rank; or dist.broadcast(p.data, src=0)";
  } else if (odd.moment.phase == Phase::kFinal) {
    symptom = fmt::format("{} at exit, after step {}", name, step);
  } else if (odd.tensor.kind == Kind::kGradient) {
    symptom = fmt::format(
        "the gradient of {} at step {}, so it was not all-reduced, or was changed "
        "afterwards",
        name, step);
    cause.fix =
        "keep the parameter inside the DDP module and call that module, outside no_sync(); "
        "or dist.all_reduce(p.grad)";
  } else if (drift.setting) {
    symptom = fmt::format("{} at step {}, where the optimizer's {}", name, step,
                          setting_phrase({drift.setting->b, drift.setting->a}));
    cause.fix = "step the scheduler on every rank, and on values that all ranks share";
  } else if (drift.has_equal_gradient) {
    symptom = fmt::format(
        "{} at step {} although its gradient is equal, so something other than the optimizer "
        "changed it",
        name, step);
  } else {
    symptom = fmt::format("{} at step {}", name, step);
  }
  cause.evidence = fmt::format(
      "{} in {}. It should be equal on all ranks, because {}; if it is meant to differ, name it "
      "with --per-rank",
      who_differs(drift), symptom, drift.basis);
  return cause;
}

Definition define_replica_drift() {
  return {.summary = "a tensor that should be equal on all ranks has drifted apart",
          .fix =
              "dist.all_reduce(value)  # first, so that every rank makes the same change; or "
              "broadcast afterwards"};
}

}  // namespace traindiff::causes
