// Threads of one kernel add in a varying order.
#include "causes/parallel_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "causes/evidence/gpu.hpp"
#include "causes/evidence/gpu_ops.hpp"
#include "causes/evidence/needs.hpp"
#include "causes/knob_pins.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/statements.hpp"
#include "causes/thread_pins.hpp"

namespace traindiff::causes {
namespace {

constexpr const char* kAttention = "attention";
constexpr const char* kXla = "xla";
constexpr const char* kFlashSwitch = "FLASH_ATTENTION_DETERMINISTIC";

Cause& add(Suspects& suspects, Tier tier, const std::string& evidence,
           const std::string& subject = "") {
  suspects.push_back({tier, new_cause(CauseId::kParallelKernel, evidence, subject)});
  return suspects.back().cause;
}

void suspect_cpu(const Evidence& evidence, Suspects& suspects) {
  const std::string threads = switch_of(evidence.a, "torch.threads");
  if (!evidence.looks_like_rounding() || threads == "1") return;
  const std::string mode = switch_of(evidence.a, "torch.deterministic");
  std::string text = evidence.symptom();
  if (evidence.first_deviation() != nullptr) text += ", only by rounding";
  if (!threads.empty())
    text += fmt::format("; PyTorch ran on {} threads with deterministic mode {}", threads, mode);
  Cause& cause = add(suspects,
                     mode == "on"      ? Tier::kContradicted
                     : threads.empty() ? Tier::kPossible
                                       : Tier::kFitting,
                     text);
  if (mode == "on" || threads.empty()) cause.fix = "run with one thread, as --profile strict does";
}

void suspect_collectives(const Evidence& evidence, Suspects& suspects) {
  const Recording& run = evidence.a;
  const bool has_ranks = !run.trainings().empty() && run.trainings().back().place.rank > 0;
  if (!has_ranks || !evidence.starts_in(Kind::kGradient) || !run.has_package("NCCL") ||
      lower_case(variable_of(run, "NCCL_ALGO")) == "ring" ||
      variable_of(run, "NCCL_NVLS_ENABLE") == "0")
    return;
  const std::string seen = "the ranks may reduce through NCCL with NVLS enabled";
  suspects.push_back(
      {Tier::kPossible, cause_of_knob("NCCL_NVLS_ENABLE", evidence.with_symptom(seen))});
}

void suspect_xla(const Evidence& evidence, Suspects& suspects) {
  const auto has_fixed_order = [](const Recording& run) {
    return has_deterministic_xla(run) ||
           xla_flag(run, "xla_gpu_exclude_nondeterministic_ops") == "true";
  };
  if (has_fixed_order(evidence.a) && has_fixed_order(evidence.b)) return;
  Cause& cause = add(suspects, Tier::kFitting,
                     evidence.with_symptom("XLA's nondeterministic GPU ops were enabled"), kXla);
  cause.fix = kXlaFix;
  cause.variables = {"XLA_FLAGS"};
}

bool is_mended(const GpuOp& op, const Evidence& evidence) {
  const bool mode_was_off = either_has(evidence, "torch.deterministic", "off");
  switch (op.remedy) {
    case GpuOp::kDeterministicMode:
      return !mode_was_off;
    case GpuOp::kCudnnSwitch:
      return !mode_was_off || !either_has(evidence, "torch.cudnn_deterministic", "off");
    case GpuOp::kOwnOption:
      return evidence.a.has_package("transformers") && variable_of(evidence.a, kFlashSwitch) == "1";
    default:  // Strict mode mends or refuses all that PyTorch itself has.
      return !mode_was_off && !either_has(evidence, "torch.deterministic", "warn");
  }
}

std::string fix_for(const GpuOp& op) {
  std::string mode = definition_of(CauseId::kParallelKernel).fix;
  switch (op.remedy) {
    case GpuOp::kOwnOption:
      return fmt::format("{}_func(..., deterministic=True)", op.name);
    case GpuOp::kCudnnSwitch:
      return "torch.backends.cudnn.deterministic = True";
    case GpuOp::kStrictMode:
      return mode + "  # not with warn_only=True";
    case GpuOp::kNone:
      return mode + "  # if PyTorch then rejects the op, run that op on the CPU";
    default:
      return mode;
  }
}

void suspect_gpu_ops(const Evidence& evidence, Suspects& suspects) {
  std::vector<GpuOp> ops = varying_gpu_ops(evidence.a);
  std::erase_if(ops, [&](const GpuOp& op) {
    return is_mended(op, evidence) || (evidence.starts_in(Kind::kLoss) && !op.varies_forward);
  });
  const std::string mode = switch_of(evidence.a, "torch.deterministic");
  const std::string setting = mode.empty() ? "" : " with deterministic mode " + mode;
  if (ops.empty()) {
    if (!evidence.looks_like_rounding()) return;
    Cause& cause = add(suspects, mode == "on" ? Tier::kContradicted : Tier::kFitting,
                       evidence.with_symptom("the training ran on a GPU" + setting));
    if (mode == "on")
      cause.fix =
          "check custom kernels for atomic adds; --profile strict rules out CUDA streams as the "
          "cause";
    return;
  }
  std::vector<std::string> names;
  names.reserve(ops.size());
  for (const GpuOp& op : ops) names.emplace_back(op.name);
  const GpuOp::Remedy remedy = ops.front().remedy;
  Cause& cause = add(suspects, Tier::kFitting,
                     evidence.with_symptom(fmt::format(
                         "the model uses {}, which can be nondeterministic on a GPU{}{}",
                         listed(names), setting, ops.front().detail)),
                     remedy == GpuOp::kStrictMode ? kAttention : "");
  cause.fix = fix_for(ops.front());
  // The script of such a user has no call of FlashAttention to change.
  if (remedy == GpuOp::kOwnOption && evidence.a.has_package("transformers"))
    cause = cause_of_knob(kFlashSwitch, cause.evidence);
  cause.op = names.front();
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  if (!evidence.on_gpu()) return suspect_cpu(evidence, suspects);
  if (!gpu_kernels_may_differ(evidence)) return;
  suspect_collectives(evidence, suspects);
  (uses_xla(evidence.a) ? suspect_xla : suspect_gpu_ops)(evidence, suspects);
}

// "aten::_index_put_impl_" is what users know as "aten::index_put".
std::string public_name(std::string op) {
  if (op.ends_with('_')) op.pop_back();
  if (op.ends_with("_impl")) op.resize(op.size() - 5);
  if (op.starts_with("aten::_")) op.erase(6, 1);
  return op;
}

RequestList trace(const Cause&, int64_t step) { return RequestList().add(request::Ops{step}); }

// The op, and its line or module, that gave another output for equal inputs.
void read_trace(Cause& cause, const Recording& traced, int64_t step) {
  const std::vector<note::VaryingOp> ops = traced.notes<note::VaryingOp>();
  // An op that varies in an evaluation, or in a step whose state was equal, did not cause this.
  const auto order = [&](const note::VaryingOp& op) {
    return std::pair(op.step != std::max<int64_t>(step, 1), op.trains != true);
  };
  const auto best = std::min_element(
      ops.begin(), ops.end(),
      [&](const auto& left, const auto& right) { return order(left) < order(right); });
  if (best == ops.end()) return;
  place_at(cause, best->at, traced);
  cause.op = public_name(best->op);
  const std::string module = best->module.value_or("");
  cause.evidence += fmt::format("; {}{}{} gave a different output for the same inputs",
                                best->backward ? "in the backward pass, " : "", cause.op,
                                module.empty() ? "" : " in the module " + module);
}

void locate_op(Cause& cause, const NeededPin& needed) {
  const int64_t step = divergent_step(needed.laboratory, needed.released()).value_or(1);
  read_trace(cause,
             needed.laboratory.run({.pins = needed.released(),
                                    .requests = trace(cause, step),
                                    .step_limit = std::max<int64_t>(step, 1),
                                    .label = "running each op twice"}),
             step);
  cause.line_confirmed = !cause.op.empty();
}

// Under PyTorch's autograd, statements would only lead to the update, so they come second.
void locate_op_or_statement(Cause& cause, const NeededPin& needed) {
  if (needed.laboratory.series(0).reference->has_package("torch")) locate_op(cause, needed);
  if (!cause.line_confirmed) locate_by_chance(cause, needed.released(), needed.laboratory);
}

// Deterministic mode also stops Inductor's autotuning, whose pin comes first for that reason.
auto deterministic_mode(const char* value) {
  return [value](launch::Setup& setup, bool) {
    setup.set("torch.deterministic", value);
    setup.set("torch.fill_uninitialized", "off");  // It would mend another cause.
    setup.requests.add(request::Hold{request::Hold::Setting::kDeterministic});
  };
}

Cause with_fix(const std::string& subject, const std::string& fix) {
  Cause cause = new_cause(CauseId::kParallelKernel, "", subject);
  cause.fix = fix;
  return cause;
}

// Each pin is what its fix says, so that the fix is what was proved and timed.
void add_pytorch_pins(const FirstRuns& runs, std::vector<CausePin>& found) {
  const Recording& run = runs.first;
  const bool is_used = !uses_xla(run) && (uses(run, {"torch"}) || runs.on_gpu());
  const std::vector<GpuOp> ops = varying_gpu_ops(run);
  const auto has = [&](GpuOp::Remedy remedy) {
    return std::any_of(ops.begin(), ops.end(),
                       [&](const GpuOp& op) { return op.remedy == remedy; });
  };
  const std::string mode = definition_of(CauseId::kParallelKernel).fix;
  // Up to PyTorch 2.9, the strict mode refuses cuBLAS without this.
  const bool needs_workspace = runs.on_gpu() && !uses(run, {"torch>=2.10"});
  const std::string lenient = "torch.use_deterministic_algorithms(True, warn_only=True)";
  found.push_back({.pin = {"deterministic kernels", reach_if(is_used), deterministic_mode("warn")},
                   .cause = with_fix("", has(GpuOp::kNone) || needs_workspace ? lenient : mode),
                   .locate = locate_op});
  if (!is_used || !runs.on_gpu()) return;
  if (run.has<note::GpuOps>() && !has(GpuOp::kStrictMode) && !has_gpu_node(run, "CompiledFunction"))
    return;
  const auto use_strict_mode = [needs_workspace](launch::Setup& setup, bool) {
    deterministic_mode("on")(setup, false);
    if (needs_workspace) setup.set("CUBLAS_WORKSPACE_CONFIG", ":4096:8");
  };
  found.push_back(
      {.pin = {"deterministic attention", experiment::Reach::kKernels, use_strict_mode},
       .cause = with_fix(
           kAttention,
           mode + (needs_workspace ? "  # with CUBLAS_WORKSPACE_CONFIG=:4096:8, and" : "  #") +
               " not with warn_only=True"),
       .locate = locate_op});
  // For a model with an op that the strict mode refuses. Its memory grows with the square of the
  // length.
  const auto use_plain_attention = [](launch::Setup& setup, bool) {
    setup.set("torch.math_attention", "on");
  };
  found.push_back(
      {.pin = {"the math attention kernel", experiment::Reach::kEverything, use_plain_attention},
       .cause = with_fix("the math attention kernel",
                         "with sdpa_kernel(SDPBackend.MATH):  # around the model"),
       .locate = locate_op});
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  std::vector<CausePin> found = knob_pins(CauseId::kParallelKernel, runs);
  add_pytorch_pins(runs, found);
  const auto use_deterministic_xla = [](launch::Setup& setup, bool) {
    setup.add_xla_flag("--xla_gpu_deterministic_ops=true");
  };
  found.push_back({.pin = {"XLA's deterministic ops",
                           reach_if(runs.on_gpu() && uses_xla(runs.first)), use_deterministic_xla},
                   .cause = with_fix(kXla, kXlaFix)});
  found.back().cause.variables = {"XLA_FLAGS"};
  for (CausePin& pin : thread_pins(runs)) {
    pin.locate = locate_op_or_statement;
    found.push_back(std::move(pin));
  }
  return found;
}

}  // namespace

std::optional<Cause> find_varying_op(experiment::ProcessLaboratory& laboratory) {
  const Recording& run = *laboratory.series(0).reference;
  const std::string threads = switch_of(run, "torch.threads");
  if (!run.has_trained() || threads.empty() || (threads == "1" && !run.has<note::Device>()) ||
      switch_of(run, "torch.deterministic") == "on")
    return std::nullopt;
  Cause cause = new_cause(CauseId::kParallelKernel,
                          "the ops of the first step were rerun on the same inputs");
  const Recording traced = laboratory.run(
      {.requests = trace(cause, 1), .step_limit = 1, .label = "running each op twice"});
  const std::vector<note::VaryingOp> ops = traced.notes<note::VaryingOp>();
  if (std::all_of(ops.begin(), ops.end(), [](const auto& op) { return op.trains == false; }))
    return std::nullopt;
  read_trace(cause, traced, 1);
  return cause;
}

Definition define_parallel_kernel() {
  return {.summary = "a parallel kernel adds floats in an order that varies between runs",
          .fix = "torch.use_deterministic_algorithms(True)",
          .suspect = suspect,
          .trace = trace,
          .read_trace = read_trace,
          .pins = pins,
          .can_outlast_its_pins = true};
}

}  // namespace traindiff::causes
