// A library chooses its kernels by timing them, or by the memory that is free.
#include <fmt/core.h>

#include "causes/definition.hpp"
#include "causes/evidence/gpu.hpp"
#include "causes/evidence/gpu_ops.hpp"
#include "causes/evidence/needs.hpp"
#include "causes/evidence/tunings.hpp"
#include "causes/knob_pins.hpp"

namespace traindiff::causes {
namespace {

constexpr auto kTuners = {Tuner::kTriton, Tuner::kInductor, Tuner::kTunableop, Tuner::kXla};
constexpr const char* kCacheFix =
    "give every machine the same TORCHINDUCTOR_CACHE_DIR, TRITON_CACHE_DIR or JAX cache, and check "
    "with --set cold_rerun=off";

Cause setting(Cause cause, const std::string& variable, const std::string& value) {
  cause.fix = fmt::format("{}={}  # before the command", variable, value);
  cause.variables = {variable};
  return cause;
}

bool knows_inductors_switch(const Recording& run) { return uses(run, {"torch>=2.10"}); }

Cause cause_of(Tuner tuner, const Recording& run, std::string evidence = "") {
  Cause cause = new_cause(CauseId::kAlgorithmChoice, std::move(evidence), spelling(tuner));
  switch (tuner) {
    case Tuner::kTriton:
      return worded(cause, "Triton chooses a kernel's configuration by timing it",
                    "@triton.autotune(configs=[one_config], ...)  # keep only one configuration");
    case Tuner::kInductor:
      cause = worded(cause, "torch.compile chooses its kernels by timing them", kCacheFix);
      return knows_inductors_switch(run) ? setting(cause, "TORCHINDUCTOR_DETERMINISTIC", "1")
                                         : cause;
    case Tuner::kTunableop:
      cause.summary = "TunableOp chooses matrix multiplication kernels by timing them";
      return setting(cause, "PYTORCH_TUNABLEOP_ENABLED", "0");
    default:
      cause.summary = "XLA chooses its kernels by timing them";
      return setting(cause, "XLA_FLAGS", "--xla_gpu_autotune_level=0");
  }
}

Cause cause_of_cache(std::string evidence = "") {
  return worded(new_cause(CauseId::kAlgorithmChoice, std::move(evidence), "cache"),
                "kernels are tuned again whenever their cache is empty, as on a new machine",
                kCacheFix);
}

bool name_kernel(Cause& cause, const Recording& a, const Recording& b, Tuner tuner) {
  const std::vector<OtherChoice> choices = other_choices(a, b, tuner);
  if (choices.empty()) return false;
  cause.op = choices.front().kernel;
  cause.evidence += "; " + choices_phrase(choices);
  return true;
}

int64_t failed_allocations(const Recording& run) {
  return run.first<note::GpuMemory>().value_or(note::GpuMemory()).failed_allocations;
}

bool has_fixed_xla_choices(const Recording& run) {
  return has_deterministic_xla(run) || xla_flag(run, "xla_gpu_autotune_level") == "0" ||
         !xla_flag(run, "xla_gpu_load_autotune_results_from").empty();
}

// True if a tuner was seen to choose otherwise.
bool suspect_tuners(const Evidence& evidence, Suspects& suspects) {
  bool has_seen = false;
  for (const Tuner tuner : kTuners) {
    Cause cause = cause_of(tuner, evidence.a, evidence.symptom());
    if (!name_kernel(cause, evidence.a, evidence.b, tuner)) continue;
    suspects.push_back({Tier::kObserved, std::move(cause)});
    has_seen = true;
  }
  if (has_seen || !evidence.b.has<note::ColdStart>() || !evidence.looks_like_rounding())
    return has_seen;
  const std::string seen = evidence.with_symptom("the rerun started with empty kernel caches");
  suspects.push_back(has_tuned(evidence.b, Tuner::kInductor)
                         ? Suspect{Tier::kFitting, cause_of(Tuner::kInductor, evidence.a, seen)}
                         : Suspect{Tier::kPossible, cause_of_cache(seen)});
  return false;
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  if (!arithmetic_differs(evidence) || suspect_tuners(evidence, suspects) ||
      !gpu_kernels_may_differ(evidence))
    return;
  const Recording& a = evidence.a;
  const bool may_convolve = uses(a, {"convolutions"});
  const auto cause_for = [&](const char* subject, const std::string& seen) {
    return new_cause(CauseId::kAlgorithmChoice, evidence.with_symptom(seen), subject);
  };
  if (failed_allocations(a) != failed_allocations(evidence.b) && may_convolve &&
      differing_allocator_variables(evidence).empty()) {
    const std::string seen = fmt::format(
        "{} and {} GPU allocations failed in the two runs, and after a failure PyTorch falls back "
        "to another cuDNN algorithm",
        failed_allocations(a), failed_allocations(evidence.b));
    suspects.push_back(
        {Tier::kObserved, worded(cause_for("memory", seen), kFreeMemorySummary,
                                 "leave more memory free: an idle GPU, or a smaller batch")});
  }
  if (uses_xla(a)) {
    if (has_fixed_xla_choices(a) && has_fixed_xla_choices(evidence.b)) return;
    suspects.push_back(
        {Tier::kFitting,
         cause_of(Tuner::kXla, a, evidence.with_symptom("XLA's autotuning was on"))});
    return;
  }
  if (either_has(evidence, "torch.cudnn_benchmark", "on") && may_convolve)
    suspects.push_back({Tier::kFitting, cause_for("", "cudnn.benchmark is on")});
  const bool is_held = !either_has(evidence, "torch.deterministic", "off") ||
                       variable_of(a, "TORCHINDUCTOR_DETERMINISTIC") == "1";
  if (has_gpu_node(a, "CompiledFunction") && !(is_held && knows_inductors_switch(a))) {
    suspects.push_back(
        {Tier::kFitting,
         cause_of(Tuner::kInductor, a,
                  evidence.with_symptom("the model is compiled, and Inductor may autotune"))});
  }
}

void turn_off_cudnns_tuning(launch::Setup& setup, bool) {
  setup.set("torch.cudnn_benchmark", "off");
  setup.requests.add(request::Hold{request::Hold::Setting::kAutotuning});
}

// A run that found its kernels in a cache has noted no choice, and XLA tells its own only on
// request, so further runs may be needed.
void locate_kernel(Cause& cause, const NeededPin& needed, Tuner tuner) {
  constexpr int kMostRuns = 5;
  experiment::ProcessLaboratory& laboratory = needed.laboratory;
  const experiment::ProcessLaboratory::Series& runs = laboratory.series(needed.released());
  if (runs.differing && name_kernel(cause, *runs.reference, *runs.differing, tuner)) return;
  experiment::ProcessLaboratory::Special noting{.pins = needed.released(),
                                                .label = "recording which kernels are chosen"};
  if (tuner == Tuner::kXla) noting.requests.add(request::XlaTunings());
  const Recording first = laboratory.run(noting);
  for (int run = 1; run < kMostRuns && has_tuned(first, tuner); ++run) {
    const Recording other = laboratory.run(noting);
    if (laboratory.departure(first, other) > 0U && name_kernel(cause, first, other, tuner)) return;
  }
}

CausePin pin_of(Tuner tuner, const FirstRuns& runs) {
  const bool has_noted = has_tuned(runs.first, tuner) || has_tuned(runs.second, tuner);
  CausePin pin{.pin = {.reach = reach_if(has_noted)}, .cause = cause_of(tuner, runs.first)};
  pin.locate = [tuner](Cause& cause, const NeededPin& needed) {
    locate_kernel(cause, needed, tuner);
  };
  switch (tuner) {
    case Tuner::kTriton:
      pin.pin.label = "Triton's autotuning off";
      pin.pin.apply = asking_for(request::FirstConfiguration());
      break;
    case Tuner::kInductor:
      pin.pin.label = "Inductor's autotuning off";
      pin.cause = setting(pin.cause, "TORCHINDUCTOR_DETERMINISTIC", "1");
      pin.pin.apply = [](launch::Setup& setup, bool) {
        setup.set("TORCHINDUCTOR_DETERMINISTIC", "1");
      };
      pin.pin.reach = reach_if(has_noted || has_gpu_node(runs.first, "CompiledFunction"));
      break;
    case Tuner::kTunableop:
      pin.pin.label = "TunableOp off";
      pin.pin.apply = [](launch::Setup& setup, bool) {
        setup.set("PYTORCH_TUNABLEOP_ENABLED", "0");
      };
      break;
    default:
      pin.pin.label = "XLA's autotuning off";
      pin.pin.apply = [](launch::Setup& setup, bool) {
        setup.add_xla_flag("--xla_gpu_autotune_level=0");
      };
      pin.pin.reach = reach_if(runs.on_gpu() && uses_xla(runs.first));
  }
  return pin;
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  std::vector<CausePin> found = knob_pins(CauseId::kAlgorithmChoice, runs);
  found.insert(found.begin(),
               {.pin = {"cuDNN autotuning off", reach_if(runs.on_gpu() && !uses_xla(runs.first)),
                        turn_off_cudnns_tuning},
                .cause = new_cause(CauseId::kAlgorithmChoice)});
  for (const Tuner tuner : kTuners) found.push_back(pin_of(tuner, runs));
  if (!runs.start_cold) return found;
  const auto keep_caches = [](launch::Setup& setup, bool) {
    setup.requests.remove(request::Cold());
  };
  const auto locate = [](Cause& cause, const NeededPin& needed) {
    const Recording& cold = *needed.laboratory.series(0).differing;
    for (const Tuner tuner : kTuners) {
      if (cause.op.empty() && has_tuned(cold, tuner)) locate_kernel(cause, needed, tuner);
    }
  };
  found.push_back({.pin = {"kernel caches kept", experiment::Reach::kScheduling, keep_caches},
                   .cause = cause_of_cache(),
                   .locate = locate,
                   .timing = Timing::kNothing});
  return found;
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
