#include "causes/evidence/gpu.hpp"

#include "base/text.hpp"

namespace traindiff::causes {

bool arithmetic_differs(const Evidence& evidence) {
  return !evidence.starts_differently() && evidence.differing(Kind::kBatch) == nullptr &&
         evidence.differing(Kind::kGenerator) == nullptr;
}

bool gpu_arithmetic_differs(const Evidence& evidence) {
  return evidence.on_gpu() && arithmetic_differs(evidence);
}

bool gpu_kernels_may_differ(const Evidence& evidence) {
  return gpu_arithmetic_differs(evidence) &&
         (evidence.looks_like_rounding() || evidence.starts_in(Kind::kGradient));
}

bool uses_xla(const Recording& run) { return !run.has<note::Switches>() && run.has_package("jax"); }

std::string xla_flag(const Recording& run, const std::string& name) {
  std::string value;
  for (const std::string& flag : split(trimmed(variable_of(run, "XLA_FLAGS")), ' ')) {
    if (flag == "--" + name) value = "true";
    if (flag.starts_with("--" + name + "=")) value = flag.substr(name.size() + 3);
    if (!flag.empty() && !flag.starts_with('-')) break;  // XLA drops the rest.
  }
  return value == "1" && name.ends_with("_ops") ? "true" : value;
}

bool has_deterministic_xla(const Recording& run) {
  return xla_flag(run, "xla_gpu_deterministic_ops") == "true";
}

bool either_has(const Evidence& evidence, const std::string& name, std::string_view value) {
  return switch_of(evidence.a, name) == value || switch_of(evidence.b, name) == value;
}

std::vector<std::string> differing_variables(const Evidence& evidence,
                                             std::vector<std::string> among) {
  std::erase_if(among, [&](const std::string& name) {
    return variable_of(evidence.a, name) == variable_of(evidence.b, name);
  });
  return among;
}

std::vector<std::string> differing_allocator_variables(const Evidence& evidence) {
  return differing_variables(
      evidence, {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF",
                 "PYTORCH_NO_CUDA_MEMORY_CACHING", "XLA_PYTHON_CLIENT_ALLOCATOR",
                 "XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_MEM_FRACTION",
                 "TF_GPU_ALLOCATOR", "JULIA_CUDA_MEMORY_POOL", "CUDNN_CONV_WSCAP_DBG"});
}

}  // namespace traindiff::causes
