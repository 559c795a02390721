// Threads of one kernel add in a varying order.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "causes/evidence/gpu.hpp"
#include "causes/evidence/gpu_ops.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/statements.hpp"

namespace traindiff::causes {
namespace {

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
  if (evidence.first_deviation() != nullptr) text += ", by no more than rounding";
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
  Cause& cause =
      add(suspects, Tier::kPossible,
          evidence.with_symptom("the ranks may reduce through NCCL, and NVLS is allowed"), "nccl");
  cause.summary = "NCCL's reduction inside the switch can vary";
  cause.fix = "NCCL_ALGO=Ring NCCL_NVLS_ENABLE=0  # before the command";
  cause.variables = {"NCCL_ALGO", "NCCL_NVLS_ENABLE"};
}

void suspect_xla(const Evidence& evidence, Suspects& suspects) {
  const auto has_fixed_order = [](const Recording& run) {
    return has_deterministic_xla(run) ||
           xla_flag(run, "xla_gpu_exclude_nondeterministic_ops") == "true";
  };
  if (has_fixed_order(evidence.a) && has_fixed_order(evidence.b)) return;
  Cause& cause = add(suspects, Tier::kFitting,
                     evidence.with_symptom("XLA was allowed its nondeterministic GPU ops"));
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
      return false;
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
      return mode + "  # if it refuses the op, run that on the CPU";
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
      cause.fix = "check custom kernels for atomics; --profile strict rules out streams";
    return;
  }
  std::vector<std::string> names;
  names.reserve(ops.size());
  for (const GpuOp& op : ops) names.emplace_back(op.name);
  Cause& cause =
      add(suspects, Tier::kFitting,
          evidence.with_symptom(fmt::format("the model uses {}, which can vary on a GPU{}{}",
                                            listed(names), setting, ops.front().detail)));
  cause.fix = fix_for(ops.front());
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
  cause.evidence += fmt::format("; {}{}{} gave another output for the same inputs",
                                best->backward ? "in the backward pass, " : "", cause.op,
                                module.empty() ? "" : " in the module " + module);
}

void locate_op(Cause& cause, const NeededPin& needed) {
  const int64_t step = divergent_step(needed.laboratory, needed.released()).value_or(1);
  read_trace(cause,
             needed.laboratory.run({.pins = needed.released(),
                                    .requests = trace(cause, step),
                                    .step_limit = std::max<int64_t>(step, 1),
                                    .label = "repeating each op"}),
             step);
  cause.line_confirmed = !cause.op.empty();
}

// Under PyTorch's autograd, statements would only lead to the update, so they come second.
void locate_op_or_statement(Cause& cause, const NeededPin& needed) {
  locate_op(cause, needed);
  if (!cause.line_confirmed) locate_by_chance(cause, needed.released(), needed.laboratory);
}

// The threads and processes that Python code started, or the Pythons that a shell did.
size_t workers_of(const Recording& run) {
  return run.notes<note::Worker>().size() + std::max<size_t>(run.notes<note::Python>().size(), 1) -
         1;
}

// A script may size its own pool by the number of threads, and one worker races with nobody.
bool keeps_its_workers(Cause& cause, const NeededPin& needed) {
  const Recording& released = *needed.laboratory.series(needed.released()).reference;
  const size_t usual = workers_of(released);
  const size_t pinned = workers_of(*needed.laboratory.series(needed.sufficient).reference);
  if (pinned >= usual) return true;
  cause =
      new_cause(CauseId::kRace, fmt::format("{}; but with one thread the script also starts {} in "
                                            "place of {}, so that proves nothing about a kernel",
                                            cause.evidence, counted(pinned, "worker"), usual));
  for (const auto& start : released.notes<note::Concurrency>()) place_at(cause, start.at, released);
  return false;
}

void use_one_thread(launch::Setup& setup, bool) {
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                           "NUMBA_NUM_THREADS", "PJRT_NPROC", "TF_NUM_INTRAOP_THREADS"})
    setup.set(name, "1");
  setup.requests.add(request::Hold{request::Hold::Setting::kThreads});
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  const auto use_deterministic_kernels = [on_gpu = runs.on_gpu()](launch::Setup& setup, bool) {
    setup.set("torch.deterministic", "warn");
    setup.set("torch.fill_uninitialized", "off");  // It would mend another cause.
    setup.requests.add(request::Hold{request::Hold::Setting::kDeterministic});
    if (!on_gpu) return;
    setup.set("torch.math_attention", "on");
    setup.set("CUBLAS_WORKSPACE_CONFIG", ":4096:8");
    setup.set("XLA_FLAGS", "--xla_gpu_deterministic_ops=true " + setup.environment()["XLA_FLAGS"]);
  };
  std::vector<CausePin> found = {
      {.pin = {"one thread", experiment::Reach::kEverything, use_one_thread},
       .cause = new_cause(CauseId::kParallelKernel),
       .locate = locate_op_or_statement,
       .confirm = keeps_its_workers}};
  found.back().cause.fix =
      "OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1  # before the command";
  if (runs.is_native() || runs.first.has_package("torch") || runs.on_gpu()) {
    found.push_back(
        {.pin = {"deterministic kernels", experiment::Reach::kKernels, use_deterministic_kernels},
         .cause = new_cause(CauseId::kParallelKernel),
         .locate = locate_op});
  }
  return found;
}

}  // namespace

Definition define_parallel_kernel() {
  return {.summary = "a multi-threaded kernel adds in a varying order",
          .fix = "torch.use_deterministic_algorithms(True)",
          .suspect = suspect,
          .trace = trace,
          .read_trace = read_trace,
          .pins = pins,
          .can_outlast_its_pins = true};
}

}  // namespace traindiff::causes
