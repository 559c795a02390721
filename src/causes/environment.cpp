// The runs had other variables or switches.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "causes/evidence/assignments.hpp"
#include "causes/evidence/gpu.hpp"
#include "causes/locators/place.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff::causes {
namespace {

Cause& add(Suspects& suspects, Tier tier, const std::string& subject, const std::string& evidence,
           const std::string& summary, const std::string& fix) {
  suspects.push_back(
      {tier, worded(new_cause(CauseId::kEnvironment, evidence, subject), summary, fix)});
  return suspects.back().cause;
}

// A line that sets a variable too late matters if it was to remove variation, or to make the two
// runs alike.
void suspect_late_variables(const Evidence& evidence, Suspects& suspects) {
  for (const auto& setting : lasting_assignments(evidence.a)) {
    const launch::Knob* knob = launch::find_knob(setting.name);
    if (knob == nullptr || knob->effect == launch::Knob::Effect::kNone) continue;
    const bool differs = !differing_variables(evidence, {knob->name}).empty();
    if (std::count(setting.started.begin(), setting.started.end(), knob->late_after) == 0 ||
        !(differs || (knob->effect == launch::Knob::Effect::kRepeat && setting.changed)))
      continue;
    Cause& cause =
        add(suspects, differs ? Tier::kObserved : Tier::kFitting, knob->name,
            evidence.with_symptom(fmt::format("this line sets {} after {} has already started",
                                              knob->name, knob->late_after)),
            knob->name + " is set too late to have an effect",
            fmt::format("export {}=...  # before the command", knob->name));
    cause.variables = {knob->name};
    place_at(cause, setting.at, evidence.a);
  }
}

// "on", "off", "partly on", or "" where it is not known.
std::string tf32_of(const Recording& run) {
  const auto gpu = run.first<note::Gpu>();
  if (variable_of(run, "NVIDIA_TF32_OVERRIDE") == "0" || (gpu && gpu->capability.starts_with("7.")))
    return "off";
  if (!uses_xla(run)) return switch_of(run, "torch.tf32");
  const std::string precision = variable_of(run, "JAX_DEFAULT_MATMUL_PRECISION");
  return precision == "highest" || precision == "float32" ? "off" : "on";
}

void suspect_tf32(const Evidence& evidence, Suspects& suspects) {
  const std::string in_a = tf32_of(evidence.a);
  const std::string in_b = tf32_of(evidence.b);
  if (in_a.empty() || in_b.empty() || in_a == in_b) return;
  add(suspects, Tier::kObserved, "tf32",
      evidence.with_symptom(fmt::format("TF32 was {} in one run and {} in the other", in_a, in_b)),
      "only one run used TF32, which rounds the inputs of matrix products to 10 bits",
      "NVIDIA_TF32_OVERRIDE=0  # before both commands")
      .variables = differing_variables(
      evidence,
      {"NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "JAX_DEFAULT_MATMUL_PRECISION"});
}

void suspect_allocators(const Evidence& evidence, Suspects& suspects) {
  const std::vector<std::string> names = differing_allocator_variables(evidence);
  if (names.empty()) return;
  add(suspects, Tier::kObserved, "allocator settings",
      evidence.with_symptom("the runs differ in " + listed(names)), kFreeMemorySummary,
      "give both runs the same values")
      .variables = names;
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  if (gpu_kernels_may_differ(evidence)) suspect_late_variables(evidence, suspects);
  if (gpu_arithmetic_differs(evidence)) suspect_tf32(evidence, suspects);
  if (gpu_kernels_may_differ(evidence)) suspect_allocators(evidence, suspects);
}

enum class Relevance : uint8_t { kNone, kKnob, kFittingKnob, kSeed };

Relevance relevance_of(const Change& change, bool looks_like_rounding) {
  if (change.name == "--seed") return looks_like_rounding ? Relevance::kKnob : Relevance::kSeed;
  const launch::Knob* knob = launch::find_knob(change.name);
  if (knob == nullptr || knob->effect == launch::Knob::Effect::kNone) return Relevance::kNone;
  return (knob->effect == launch::Knob::Effect::kResults) == looks_like_rounding
             ? Relevance::kFittingKnob
             : Relevance::kKnob;
}

void suspect_change(const ChangedConditions& changed, Suspects& suspects) {
  std::vector<Change> changes = changed.changes.settings;
  if (changes.empty()) return;
  const auto relevance = [&](const Change& change) {
    return relevance_of(change, changed.looks_like_rounding);
  };
  std::stable_sort(changes.begin(), changes.end(), [&](const Change& left, const Change& right) {
    return relevance(left) > relevance(right);
  });
  Cause cause = new_cause(CauseId::kEnvironment, describe(changes) + "; " + changed.symptom);
  for (const Change& change : changes) {
    if (change.name != "torch.threads") cause.variables.push_back(change.name);
  }
  suspects.push_back(
      {relevance(changes.front()) == Relevance::kNone ? Tier::kPossible : Tier::kObserved,
       std::move(cause)});
}

void uncache_allocators(launch::Setup& setup, bool) {
  setup.set("PYTORCH_NO_CUDA_MEMORY_CACHING", "1");
  setup.set("XLA_PYTHON_CLIENT_ALLOCATOR", "platform");
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_python() || !runs.on_gpu()) return {};
  Cause cause = worded(new_cause(CauseId::kEnvironment, "", "allocator"),
                       "the state of the GPU memory allocator changes which kernels are chosen",
                       "PYTORCH_NO_CUDA_MEMORY_CACHING=1 XLA_PYTHON_CLIENT_ALLOCATOR=platform  # "
                       "before the command");
  cause.variables = {"PYTORCH_NO_CUDA_MEMORY_CACHING", "XLA_PYTHON_CLIENT_ALLOCATOR"};
  return {{.pin = {"allocator caching off", experiment::Reach::kEverything, uncache_allocators},
           .cause = cause}};
}

}  // namespace

Definition define_environment() {
  return {.summary = "the runs had different settings",
          .fix = "give both runs the same settings; `traindiff bisect` finds those that matter",
          .suspect = suspect,
          .suspect_change = suspect_change,
          .pins = pins};
}

}  // namespace traindiff::causes
