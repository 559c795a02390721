#include "commands/doctor/probe_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace traindiff::commands {
namespace {

struct Planner {
  const Surroundings& here;
  fs::path runtime;
  std::string no_gpu;
  std::vector<ProbeSeries> plan;

  std::string program(const char* name) const {
    return runtime / fmt::format("traindiff-{}-probe", name);
  }

  std::vector<std::string> script(const char* name) const {
    return {here.python, runtime / "agent/traindiff/doctor/frameworks.py", name};
  }

  std::vector<Probe>& series(const char* topic, std::string name, const char* varied,
                             std::string obstacle) {
    plan.push_back({topic, std::move(name), varied, std::move(obstacle)});
    return plan.back().probes;
  }

  // A framework brings its own CUDA, so it may run where the probe programs cannot.
  std::string obstacle_for(const char* package, bool needs_gpu) const {
    if (needs_gpu && here.gpus.gpus.empty() && !no_gpu.empty()) return no_gpu;
    return here.packages.contains(package) ? "" : fmt::format("{} is not installed", package);
  }

  void cpu() {
    const int most = std::clamp(here.cores(), 2, 64);
    std::vector<Probe>& sums = series("cpu", "threaded sum", "the number of threads", "");
    for (const int threads : std::set{1, 2, std::max(most, 4)}) {
      sums.push_back({counted(threads, "thread") + ", fixed order",
                      kMustRepeat,
                      {program("cpu"), "fixed", std::to_string(threads)}});
    }
    sums.push_back({counted(most, "thread") + ", order of arrival",
                    kMayVary,
                    {program("cpu"), "arrival", std::to_string(most)}});

    std::vector<Probe>& torch =
        series("cpu", "PyTorch sum", "the number of threads", obstacle_for("torch", false));
    for (const int threads : {1, most}) {
      const std::string count = std::to_string(threads);
      torch.push_back(
          {counted(threads, "thread"),
           kMustRepeat,
           script("torch-sum"),
           {{"OMP_NUM_THREADS", count}, {"MKL_NUM_THREADS", count}, {"MKL_DYNAMIC", "FALSE"}}});
    }
  }

  void cublas() {
    std::vector<Probe>& probes =
        series("cublas", "cuBLAS GEMM", "streams, workspace or TF32", no_gpu);
    for (const std::string precision : {"fp32", "tf32"}) {
      for (const int streams : {1, 4}) {
        for (const std::string workspace : {"", ":4096:8"}) {
          probes.push_back({fmt::format("{}, {}{}", precision, counted(streams, "stream"),
                                        workspace.empty() ? "" : ", " + workspace),
                            streams == 1 || !workspace.empty() ? kMustRepeat : kMayVary,
                            {program("cuda"), "gemm", std::to_string(streams), precision, "plain"},
                            {{"CUBLAS_WORKSPACE_CONFIG", workspace}}});
        }
      }
    }
  }

  // `algorithms` are in the order of cuDNN's enumeration.
  void cudnn(const char* pass, const std::string& title,
             const std::vector<const char*>& algorithms) {
    std::error_code ignored;
    const std::string obstacle = !no_gpu.empty() || fs::exists(program("cudnn"), ignored)
                                     ? no_gpu
                                     : "traindiff was built without cuDNN";
    std::vector<Probe>& each = series("cudnn", title, "the algorithm", obstacle);
    for (size_t i = 0; i < algorithms.size(); ++i) {
      each.push_back({algorithms[i], "", {program("cudnn"), pass, "algorithm", std::to_string(i)}});
    }
    std::vector<Probe>& limits =
        series("cudnn", title + " workspace", "the limit on the workspace", obstacle);
    for (const uint64_t mebibytes : {0, 4, 1024}) {
      limits.push_back({fmt::format("{} MiB", mebibytes),
                        "",
                        {program("cudnn"), pass, "limit", std::to_string(mebibytes << 20U)}});
    }
  }

  void allocators() {
    std::vector<Probe>& cuda = series("allocator", "CUDA allocators", "the allocator", no_gpu);
    for (const auto& [name, mode] : {std::pair{"cudaMalloc", "plain"},
                                     {"cudaMallocAsync", "pool"},
                                     {"cudaMallocManaged", "managed"},
                                     {"a slice at 4 bytes", "slice"}}) {
      cuda.push_back({name, kMustRepeat, {program("cuda"), "gemm", "1", "fp32", mode}});
    }

    std::vector<Probe>& torch =
        series("allocator", "PyTorch allocators", "the allocator", obstacle_for("torch", true));
    for (const std::string mode :
         {"backend:native", "expandable_segments:True", "backend:cudaMallocAsync", ""}) {
      torch.push_back({mode.empty() ? "no caching" : mode,
                       kMustRepeat,
                       script("torch-convolution"),
                       {{"PYTORCH_CUDA_ALLOC_CONF", mode},
                        {"PYTORCH_ALLOC_CONF", ""},
                        {"PYTORCH_NO_CUDA_MEMORY_CACHING", mode.empty() ? "1" : ""},
                        {"CUBLAS_WORKSPACE_CONFIG", ":4096:8"}}});
    }

    std::vector<Probe>& jax =
        series("allocator", "JAX allocators", "the allocator", obstacle_for("jax", true));
    for (const char* mode : {"default", "platform", "cuda_async"}) {
      jax.push_back({mode,
                     kMustRepeat,
                     script("jax-convolution"),
                     {{"XLA_PYTHON_CLIENT_ALLOCATOR", mode},
                      {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
                      {"XLA_FLAGS", "--xla_gpu_deterministic_ops=true"}}});
    }
  }
};

}  // namespace

std::vector<ProbeSeries> plan_probes(const Surroundings& surroundings, const fs::path& runtime,
                                     const std::string& no_gpu) {
  Planner planner{surroundings, runtime, no_gpu};
  planner.cpu();
  planner.series("atomics", "float atomics", "", no_gpu)
      .push_back({"the control", kMustVary, {planner.program("cuda"), "atomics"}});
  planner.cublas();
  planner.cudnn("forward", "cuDNN forward",
                {"IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM", "GEMM", "DIRECT", "FFT", "FFT_TILING",
                 "WINOGRAD", "WINOGRAD_NONFUSED"});
  planner.cudnn("data", "cuDNN backward data",
                {"ALGO_0", "ALGO_1", "FFT", "FFT_TILING", "WINOGRAD", "WINOGRAD_NONFUSED"});
  planner.cudnn(
      "filter", "cuDNN backward filter",
      {"ALGO_0", "ALGO_1", "FFT", "ALGO_3", "WINOGRAD", "WINOGRAD_NONFUSED", "FFT_TILING"});
  planner.allocators();
  return std::move(planner.plan);
}

}  // namespace traindiff::commands
