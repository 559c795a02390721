// The runs had other processors, GPUs or drivers.
#include <fmt/core.h>

#include "causes/definition.hpp"

namespace traindiff::causes {
namespace {

void suspect(const Evidence& evidence, Suspects& suspects) {
  const auto a = evidence.a.first<note::Gpu>();
  const auto b = evidence.b.first<note::Gpu>();
  if (!evidence.on_gpu() || !a || !b || a->sms == b->sms) return;
  const std::string seen = fmt::format(
      "{} has {} streaming multiprocessors and {} has {}, which changes cuBLAS's sums and "
      "PyTorch's seeded random numbers on the GPU",
      a->model, a->sms, b->model, b->sms);
  suspects.push_back({Tier::kObserved, new_cause(CauseId::kHardware, evidence.with_symptom(seen))});
}

void suspect_change(const ChangedConditions& changed, Suspects& suspects) {
  if (changed.changes.machine.empty()) return;
  suspects.push_back({changed.looks_like_rounding ? Tier::kObserved : Tier::kPossible,
                      new_cause(CauseId::kHardware, describe(changed.changes.machine, "none"))});
}

}  // namespace

Definition define_hardware() {
  return {.summary = "the runs used different hardware",
          .fix = "compare runs from one kind of machine",
          .suspect = suspect,
          .suspect_change = suspect_change};
}

}  // namespace traindiff::causes
