// A GPU library chooses its kernels by timing them, or by the memory that is free.
#include <fmt/core.h>

#include "causes/definition.hpp"
#include "causes/evidence/gpu.hpp"
#include "causes/evidence/gpu_ops.hpp"

namespace traindiff::causes {
namespace {

// A compiled graph hides its ops, and a native program shows none.
bool may_convolve(const Recording& run) {
  return !run.has<note::GpuOps>() || has_gpu_node(run, "Conv") ||
         has_gpu_node(run, "CompiledFunction");
}

int64_t failed_allocations(const Recording& run) {
  return run.first<note::GpuMemory>().value_or(note::GpuMemory()).failed_allocations;
}

bool has_fixed_xla_choices(const Recording& run) {
  return has_deterministic_xla(run) || xla_flag(run, "xla_gpu_autotune_level") == "0" ||
         !xla_flag(run, "xla_gpu_load_autotune_results_from").empty();
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  if (!gpu_kernels_may_differ(evidence)) return;
  const Recording& a = evidence.a;
  const auto cause_for = [&](const char* subject, const std::string& seen) {
    return new_cause(CauseId::kAlgorithmChoice, evidence.with_symptom(seen), subject);
  };
  if (failed_allocations(a) != failed_allocations(evidence.b) && may_convolve(a) &&
      differing_allocator_variables(evidence).empty()) {
    const std::string seen = fmt::format(
        "{} and {} allocations failed in the two runs, and after a failure PyTorch takes cuDNN's "
        "next algorithm",
        failed_allocations(a), failed_allocations(evidence.b));
    suspects.push_back(
        {Tier::kObserved, worded(cause_for("memory", seen), kFreeMemorySummary,
                                 "leave more memory free: an idle GPU, or a smaller batch")});
  }
  if (uses_xla(a)) {
    if (has_fixed_xla_choices(a) && has_fixed_xla_choices(evidence.b)) return;
    suspects.push_back({Tier::kFitting, worded(cause_for("xla", "XLA's autotuning was on"),
                                               "XLA chooses its kernels by timing them", kXlaFix)});
    suspects.back().cause.variables = {"XLA_FLAGS"};
    return;
  }
  if (either_has(evidence, "torch.cudnn_benchmark", "on") && may_convolve(a))
    suspects.push_back({Tier::kFitting, cause_for("", "cudnn.benchmark is on")});
  if (has_gpu_node(a, "CompiledFunction") && either_has(evidence, "torch.deterministic", "off") &&
      variable_of(a, "TORCHINDUCTOR_DETERMINISTIC") != "1") {
    suspects.push_back(
        {Tier::kFitting,
         worded(cause_for("inductor", "the model is compiled, and Inductor may autotune"),
                "torch.compile chooses its kernels by timing them",
                "TORCHINDUCTOR_DETERMINISTIC=1  # before the command")});
    suspects.back().cause.variables = {"TORCHINDUCTOR_DETERMINISTIC"};
  }
}

void turn_off_autotuning(launch::Setup& setup, bool) {
  setup.set("torch.cudnn_benchmark", "off");
  setup.requests.add(request::Hold{request::Hold::Setting::kAutotuning});
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_python() || !runs.on_gpu()) return {};
  return {{.pin = {"cuDNN autotuning off", experiment::Reach::kKernels, turn_off_autotuning},
           .cause = new_cause(CauseId::kAlgorithmChoice)}};
}

}  // namespace

Definition define_algorithm_choice() {
  return {.summary = "cuDNN chooses its algorithms by timing them",
          .fix = "torch.backends.cudnn.benchmark = False",
          .suspect = suspect,
          .pins = pins,
          .can_outlast_its_pins = true};
}

}  // namespace traindiff::causes
