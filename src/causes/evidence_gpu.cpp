// Rules about GPUs: kernels that add in any order, autotuning, TF32, allocators and late variables.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "causes/causes.hpp"
#include "causes/evidence/evidence.hpp"
#include "causes/evidence/gpu_ops.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff {
namespace {

std::string first_noted(const Recording& run, std::string_view type, std::string_view field) {
  for (const Note* note : run.notes(type)) {
    if (!(*note)[field].empty()) return (*note)[field];
  }
  return "";
}

std::string variable_of(const Recording& run, const std::string& name) {
  const auto found = run.manifest().environment.find(name);
  return found == run.manifest().environment.end() ? "" : found->second;
}

bool uses_jax(const Recording& run) {
  return run.notes("switches").empty() && run.has_package("jax");
}

// The last value counts. A flag that stands alone is true.
std::string xla_flag(const Recording& run, const std::string& name) {
  std::string value;
  for (const std::string& flag : split(trimmed(variable_of(run, "XLA_FLAGS")), ' ')) {
    if (flag == "--" + name) value = "true";
    if (flag.starts_with("--" + name + "=")) value = flag.substr(name.size() + 3);
    if (!flag.empty() && !flag.starts_with('-')) break;  // XLA drops the rest.
  }
  return value == "1" && name.ends_with("_ops") ? "true" : value;
}

// "on", "off", "partly on", or "" where it is not known.
std::string tf32_of(const Recording& run) {
  const std::string capability = first_noted(run, "gpu", "capability");
  if (variable_of(run, "NVIDIA_TF32_OVERRIDE") == "0" || capability.starts_with("7.")) return "off";
  if (!uses_jax(run)) return first_noted(run, "switches", "torch.tf32");
  const std::string precision = variable_of(run, "JAX_DEFAULT_MATMUL_PRECISION");
  return precision == "highest" || precision == "float32" ? "off" : "on";
}

class GpuRules {
 public:
  GpuRules(const Evidence& evidence, Suspects& suspects)
      : evidence_(evidence), a_(evidence.a), b_(evidence.b), suspects_(suspects) {}

  void apply() {
    sm_count();
    // What follows changes arithmetic, never the first weights, the data or the draws.
    if (evidence_.starts_differently() || evidence_.differing(Kind::kBatch) != nullptr ||
        evidence_.differing(Kind::kGenerator) != nullptr) {
      return;
    }
    tf32();
    if (!evidence_.looks_like_rounding() && !starts_in(Kind::kGradient)) return;
    allocators();
    late_variables();
    collectives();
    if (uses_jax(a_)) return xla();
    autotuning();
    kernels();
  }

 private:
  Cause& add(int strength, std::string_view id, const std::string& evidence,
             const std::string& summary = "", const std::string& fix = "") {
    Cause cause = make_cause(id, evidence + "; " + evidence_.symptom());
    if (!summary.empty()) cause.summary = summary;
    if (!fix.empty()) cause.fix = fix;
    suspects_.push_back({strength, std::move(cause)});
    return suspects_.back().cause;
  }

  bool starts_in(Kind kind) const {
    return evidence_.first() != nullptr && evidence_.first()->either().tensor.kind == kind;
  }

  bool either_has(std::string_view name, std::string_view value) const {
    return first_noted(a_, "switches", name) == value || first_noted(b_, "switches", name) == value;
  }

  std::vector<std::string> differing_among(const std::vector<std::string>& variables) const {
    std::vector<std::string> names = variables;
    std::erase_if(names,
                  [&](const auto& name) { return variable_of(a_, name) == variable_of(b_, name); });
    return names;
  }

  void sm_count() {
    const std::string in_a = first_noted(a_, "gpu", "SMs");
    const std::string in_b = first_noted(b_, "gpu", "SMs");
    if (in_a.empty() || in_b.empty() || in_a == in_b) return;
    add(92, "hardware",
        fmt::format("{} has {} SMs and {} has {}, which changes cuBLAS's sums and PyTorch's seeded "
                    "draws on the device",
                    first_noted(a_, "gpu", "model"), in_a, first_noted(b_, "gpu", "model"), in_b));
  }

  void tf32() {
    const std::string in_a = tf32_of(a_);
    const std::string in_b = tf32_of(b_);
    if (in_a.empty() || in_b.empty() || in_a == in_b) return;
    add(97, "environment", fmt::format("TF32 was {} in one run and {} in the other", in_a, in_b),
        "only one run rounded its products to TF32's 10 bits",
        "NVIDIA_TF32_OVERRIDE=0  # before both commands")
        .variables = differing_among({"NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
                                      "JAX_DEFAULT_MATMUL_PRECISION"});
  }

  void allocators() {
    const std::vector<std::string> names =
        differing_among({"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF",
                         "PYTORCH_NO_CUDA_MEMORY_CACHING", "XLA_PYTHON_CLIENT_ALLOCATOR",
                         "XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_MEM_FRACTION",
                         "TF_GPU_ALLOCATOR", "JULIA_CUDA_MEMORY_POOL", "CUDNN_CONV_WSCAP_DBG"});
    constexpr const char* kSummary = "free GPU memory changes the choice of kernels";
    if (!names.empty()) {
      add(96, "environment", "the runs differ in " + listed(names), kSummary,
          "give both runs the same values")
          .variables = names;
    }
    const std::string in_a = first_noted(a_, "gpu-memory", "failed_allocations");
    const std::string in_b = first_noted(b_, "gpu-memory", "failed_allocations");
    if (in_a != in_b && may_convolve()) {
      add(93, "algorithm-choice",
          fmt::format("{} and {} allocations failed in the two runs, and after a failure PyTorch "
                      "takes cuDNN's next algorithm",
                      in_a.empty() ? "0" : in_a, in_b.empty() ? "0" : in_b),
          kSummary, "leave more memory free: an idle GPU, or a smaller batch");
    }
  }

  // Such a line matters if it was to remove variation, or to make the two runs alike.
  void late_variables() {
    for (const Note* note : a_.notes("setenv")) {
      const Knob* knob = find_knob((*note)["name"]);
      if (knob == nullptr || knob->effect == "none") continue;
      const std::vector<std::string> started = split((*note)["started"], ' ');
      const bool differs = !differing_among({knob->name}).empty();
      if (std::count(started.begin(), started.end(), knob->late_after) == 0 ||
          !(differs || (knob->effect == "repeat" && (*note)["changed"] == "true"))) {
        continue;
      }
      Cause& cause = add(differs ? 98 : 89, "environment",
                         fmt::format("this line sets {} when {} has already started", knob->name,
                                     knob->late_after),
                         knob->name + " is set too late to have an effect",
                         fmt::format("export {}=...  # before the command", knob->name));
      cause.variables = {knob->name};
      place_at(cause, *note, a_);
    }
  }

  void collectives() {
    const bool has_ranks = !a_.trainings().empty() && a_.trainings().back().place.rank > 0;
    const std::string algorithm = variable_of(a_, "NCCL_ALGO");
    if (!has_ranks || !starts_in(Kind::kGradient) || first_noted(a_, "packages", "NCCL").empty() ||
        algorithm == "Ring" || algorithm == "ring" || variable_of(a_, "NCCL_NVLS_ENABLE") == "0") {
      return;
    }
    add(60, "parallel-kernel", "the ranks may reduce through NCCL, and NVLS is allowed",
        "NCCL's reduction inside the switch can vary",
        "NCCL_ALGO=Ring NCCL_NVLS_ENABLE=0  # before the command")
        .variables = {"NCCL_ALGO", "NCCL_NVLS_ENABLE"};
  }

  void xla() {
    const auto in_both = [&](const auto& holds) { return holds(a_) && holds(b_); };
    const auto is_deterministic = [](const Recording& run) {
      return xla_flag(run, "xla_gpu_deterministic_ops") == "true";
    };
    const bool has_fixed_choices = in_both([&](const Recording& run) {
      return is_deterministic(run) || xla_flag(run, "xla_gpu_autotune_level") == "0" ||
             !xla_flag(run, "xla_gpu_load_autotune_results_from").empty();
    });
    const bool has_fixed_order = in_both([&](const Recording& run) {
      return is_deterministic(run) ||
             xla_flag(run, "xla_gpu_exclude_nondeterministic_ops") == "true";
    });
    constexpr const char* kFix = "XLA_FLAGS=--xla_gpu_deterministic_ops=true  # before the command";
    if (!has_fixed_choices) {
      add(87, "algorithm-choice", "XLA's autotuning was on",
          "XLA chooses its kernels by timing them", kFix)
          .variables = {"XLA_FLAGS"};
    }
    if (!has_fixed_order) {
      add(85, "parallel-kernel", "XLA was allowed its nondeterministic GPU ops", "", kFix)
          .variables = {"XLA_FLAGS"};
    }
  }

  // A compiled graph hides its ops, and a native program shows none.
  bool may_convolve() const {
    return a_.notes("gpu-ops").empty() || has_gpu_node(a_, "Conv") ||
           has_gpu_node(a_, "CompiledFunction");
  }

  void autotuning() {
    if (either_has("torch.cudnn_benchmark", "on") && may_convolve()) {
      add(88, "algorithm-choice", "cudnn.benchmark is on");
    }
    if (has_gpu_node(a_, "CompiledFunction") && either_has("torch.deterministic", "off") &&
        variable_of(a_, "TORCHINDUCTOR_DETERMINISTIC") != "1") {
      add(84, "algorithm-choice", "the model is compiled, and Inductor may autotune",
          "torch.compile chooses its kernels by timing them",
          "TORCHINDUCTOR_DETERMINISTIC=1  # before the command")
          .variables = {"TORCHINDUCTOR_DETERMINISTIC"};
    }
  }

  bool is_mended(const GpuOp& op) const {
    const bool mode_was_off = either_has("torch.deterministic", "off");
    switch (op.remedy) {
      case GpuOp::kDeterministicMode:
        return !mode_was_off;
      case GpuOp::kCudnnSwitch:
        return !mode_was_off || !either_has("torch.cudnn_deterministic", "off");
      default:  // Strict mode mends or refuses all that PyTorch itself has.
        return op.name.starts_with("aten::") && !mode_was_off &&
               !either_has("torch.deterministic", "warn");
    }
  }

  static std::string fix_for(const GpuOp& op) {
    if (op.name == "flash_attn") return "flash_attn_func(..., deterministic=True)";
    if (op.remedy == GpuOp::kCudnnSwitch) return "torch.backends.cudnn.deterministic = True";
    std::string mode = "torch.use_deterministic_algorithms(True)";
    if (op.remedy == GpuOp::kStrictMode) return mode + "  # not with warn_only=True";
    if (op.remedy == GpuOp::kNone) return mode + "  # if it refuses the op, run that on the CPU";
    return mode;
  }

  void kernels() {
    std::vector<GpuOp> ops = varying_gpu_ops(a_);
    std::erase_if(ops, [&](const GpuOp& op) {
      return is_mended(op) || (starts_in(Kind::kLoss) && !op.varies_forward);
    });
    const std::string mode = evidence_.switch_in_effect("torch.deterministic");
    const std::string setting = mode.empty() ? "" : " with deterministic mode " + mode;
    if (ops.empty()) {
      if (!evidence_.looks_like_rounding()) return;
      add(mode == "on" ? 42 : 80, "parallel-kernel", "the training ran on a GPU" + setting, "",
          mode == "on" ? "check custom kernels for atomics; --profile strict rules out streams"
                       : "");
      return;
    }
    std::vector<std::string> names;
    names.reserve(ops.size());
    for (const GpuOp& op : ops) names.emplace_back(op.name);
    std::string evidence =
        fmt::format("the model uses {}, which can vary on a GPU{}", listed(names), setting);
    if (ops.front().name == "aten::convolution") {
      evidence += " (cuDNN's backward-data algorithm 0, and backward-filter 0 and 3)";
    }
    add(86, "parallel-kernel", evidence, "", fix_for(ops.front())).op = names.front();
  }

  const Evidence& evidence_;
  const Recording& a_;
  const Recording& b_;
  Suspects& suspects_;
};

}  // namespace

void suspect_gpu(const Evidence& evidence, Suspects& suspects) {
  if (evidence.on_gpu()) GpuRules(evidence, suspects).apply();
}

}  // namespace traindiff
