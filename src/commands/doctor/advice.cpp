#include "commands/doctor/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <set>

#include "base/text.hpp"
#include "launch/settings/knobs.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff::commands {
namespace {

constexpr auto kKinds =
    std::to_array<std::string_view>({"broken", "conflict", "ignored", "folklore", "risk"});

std::optional<uint64_t> whole_number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// In capitals, without underscores.
std::string letters_of(std::string text) {
  std::erase(text, '_');
  for (char& letter : text) letter = static_cast<char>(std::toupper(static_cast<uint8_t>(letter)));
  return text;
}

// Equal, but for one letter that is added, dropped or replaced.
bool is_a_slip_of(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty() && a.front() == b.front()) a.remove_prefix(1), b.remove_prefix(1);
  while (!a.empty() && !b.empty() && a.back() == b.back()) a.remove_suffix(1), b.remove_suffix(1);
  return a.size() <= 1 && b.size() <= 1;
}

class Examiner {
 public:
  explicit Examiner(const Surroundings& surroundings) : here_(surroundings) {}

  std::vector<Advice> examine() && {
    rival_variables();
    folklore();
    misspellings();
    threads();
    cpu();
    python();
    pytorch();
    xla();
    cuda_libraries();
    gpus();
    visible_devices();
    std::stable_sort(findings_.begin(), findings_.end(), [](const Advice& a, const Advice& b) {
      return std::find(kKinds.begin(), kKinds.end(), a.kind) <
             std::find(kKinds.begin(), kKinds.end(), b.kind);
    });
    return std::move(findings_);
  }

 private:
  void add(const char* kind, std::string problem, std::string advice) {
    findings_.push_back({kind, std::move(problem), std::move(advice)});
  }
  bool has(const std::string& name) const { return here_.variable(name).has_value(); }
  std::string value(const std::string& name) const { return here_.variable(name).value_or(""); }
  std::string shown(const std::string& name) const {
    return name + "=" + shortened(launch::storable_value(name, value(name)), 60);
  }
  bool is_before(const char* package, int major, int minor) const {
    const auto version = here_.version_of(package);
    return version && *version < std::pair(major, minor);
  }

  void rival_variables() {
    constexpr auto kRivals = std::to_array<std::array<const char*, 3>>({
        {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF",
         "the first takes precedence, and they are not merged"},
        {"MKL_NUM_THREADS", "OMP_NUM_THREADS",
         "with MKL the first takes precedence, even for PyTorch's thread pool"},
        {"PJRT_NPROC", "NPROC", "both set the size of XLA's CPU thread pool"},
        {"ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "they are two names for one setting"},
        {"ONEDNN_MAX_CPU_ISA", "MKLDNN_MAX_CPU_ISA", "they are two names for one setting"},
        {"NCCL_MIN_CTAS", "NCCL_MIN_NCHANNELS", "the first replaced the second in NCCL 2.17"},
        {"NCCL_MAX_CTAS", "NCCL_MAX_NCHANNELS", "the first replaced the second in NCCL 2.17"},
    });
    for (const auto& [first, second, outcome] : kRivals) {
      if (!has(first) || !has(second) || value(first) == value(second)) continue;
      add("conflict", fmt::format("{} and {}: {}", shown(first), shown(second), outcome),
          "unset one, or make them equal");
    }
    if (has("XLA_CLIENT_MEM_FRACTION") && has("XLA_PYTHON_CLIENT_MEM_FRACTION")) {
      add("conflict",
          "JAX refuses a GPU when both XLA_CLIENT_MEM_FRACTION and XLA_PYTHON_CLIENT_MEM_FRACTION "
          "are set",
          "unset the second, which is the older name");
    }
    if (value("NVIDIA_TF32_OVERRIDE") == "0" && value("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE") == "1") {
      add("conflict",
          "NVIDIA_TF32_OVERRIDE=0 overrides TORCH_ALLOW_TF32_CUBLAS_OVERRIDE=1, so PyTorch reports "
          "TF32 but does not use it",
          "unset one");
    }
  }

  void folklore() {
    for (const char* name : {"CUDNN_DETERMINISTIC", "CUDNN_BENCHMARK"}) {
      if (!has(name)) continue;
      add("folklore", fmt::format("cuDNN does not read {}", name),
          "set torch.backends.cudnn.deterministic and .benchmark, as `traindiff run` does");
    }
    for (const char* name : {"TORCH_DETERMINISTIC", "PYTORCH_DETERMINISTIC",
                             "TORCH_USE_DETERMINISTIC_ALGORITHMS", "TORCH_CUDNN_DETERMINISTIC"}) {
      if (!has(name)) continue;
      add("folklore", fmt::format("{} does not turn on PyTorch's deterministic mode", name),
          "call torch.use_deterministic_algorithms(True), as `traindiff run` does");
    }
    for (const char* name : {"CUDA_LAUNCH_BLOCKING", "PYTORCH_NO_CUDA_MEMORY_CACHING"}) {
      if (!has(name) || value(name) == "0") continue;
      add("folklore", shown(name) + " is slow, and makes no kernel deterministic",
          "use it only for debugging");
    }
  }

  void misspellings() {
    constexpr size_t kShortestTelling = 10;  // letters; shorter names resemble others by chance
    for (const auto& [name, setting] : here_.environment) {
      const std::string letters = letters_of(name);
      if (letters.size() < kShortestTelling || launch::find_knob(name) != nullptr) continue;
      for (const launch::Knob& knob : launch::all_knobs()) {
        const std::string known = letters_of(knob.name);
        if (knob.is_switch() || letters[0] != known[0] || !is_a_slip_of(letters, known)) continue;
        add("ignored", fmt::format("{} looks like a misspelling of {}", name, knob.name),
            "correct the name");
      }
    }
  }

  void threads() {
    if (!has("OMP_NUM_THREADS") && !has("MKL_NUM_THREADS")) {
      add("risk",
          fmt::format("the thread count defaults to the number of cores ({} here), and it changes "
                      "how sums round",
                      here_.cores()),
          "to compare across machines, set OMP_NUM_THREADS, and PJRT_NPROC for JAX");
    }
    const char* count = has("MKL_NUM_THREADS") ? "MKL_NUM_THREADS" : "OMP_NUM_THREADS";
    if (whole_number(value(count)) > static_cast<uint64_t>(here_.cores()) &&
        letters_of(value("MKL_DYNAMIC")) != "FALSE" && value("MKL_DYNAMIC") != "0") {
      add("ignored",
          fmt::format("MKL caps {} at this machine's {}", shown(count),
                      counted(here_.cores(), "core")),
          "set MKL_DYNAMIC=FALSE");
    }
    if (letters_of(value("OMP_DYNAMIC")) == "TRUE") {
      add("risk", shown("OMP_DYNAMIC") + " lets the thread count vary with the load",
          "set it to FALSE");
    }
    if (has("OMP_NUM_THREADS") && here_.packages.contains("jax") && !has("PJRT_NPROC") &&
        !has("NPROC")) {
      add("ignored", "JAX ignores OMP_NUM_THREADS", "set PJRT_NPROC too");
    }
  }

  void cpu() {
    if (here_.fact("cpu").starts_with("AMD") && value("MKL_CBWR").starts_with("AVX")) {
      add("ignored", shown("MKL_CBWR") + " silently means AUTO on an AMD CPU",
          "use COMPATIBLE for the same bits across CPUs");
    }
    const std::string wanted = value("ATEN_CPU_CAPABILITY");
    if (wanted.starts_with("avx") && here_.fact("cpu features").find(wanted) == std::string::npos) {
      add("broken", shown("ATEN_CPU_CAPABILITY") + " asks for instructions that this CPU lacks",
          "use a lower one, such as `default`, or PyTorch crashes with an illegal instruction");
    }
    if (has("LD_PRELOAD")) {
      add("risk",
          shown("LD_PRELOAD") +
              " can change memory alignment and the contents of uninitialised memory",
          "give every run that you compare the same value");
    }
  }

  void python() {
    const std::string seed = value("PYTHONHASHSEED");
    if (seed.empty() || seed == "random") {
      if (here_.python.empty()) return;
      add("risk",
          "PYTHONHASHSEED is not fixed, so sets of strings have a new order in each process",
          "export PYTHONHASHSEED=0, as `traindiff run` does; inside the script it is too late");
    } else if (whole_number(seed).value_or(UINT64_MAX) > UINT32_MAX) {
      add("broken", "Python does not start with " + shown("PYTHONHASHSEED"),
          "use a number from 0 to 4294967295");
    }
  }

  void pytorch() {
    if (has("PYTORCH_ALLOC_CONF") && !has("PYTORCH_CUDA_ALLOC_CONF") && is_before("torch", 2, 10)) {
      add("ignored",
          fmt::format("PyTorch {} {} PYTORCH_ALLOC_CONF", here_.packages.at("torch"),
                      is_before("torch", 2, 9) ? "does not read" : "is reported to ignore"),
          "set PYTORCH_CUDA_ALLOC_CONF, which every version reads");
    }
    if (has("TORCHINDUCTOR_DETERMINISTIC") && is_before("torch", 2, 10)) {
      add("ignored",
          fmt::format("PyTorch {} does not read TORCHINDUCTOR_DETERMINISTIC",
                      here_.packages.at("torch")),
          "upgrade, or check without torch.compile");
    }
    if (has("TF_CUDNN_DETERMINISTIC") && !has("TF_DETERMINISTIC_OPS")) {
      add("risk", "TF_CUDNN_DETERMINISTIC covers only cuDNN, and is marked for removal",
          "set TF_DETERMINISTIC_OPS=1");
    }
  }

  void xla() {
    std::vector<std::string> flags = split(trimmed(value("XLA_FLAGS")), ' ');
    std::erase(flags, "");
    bool is_in_quotes = false;
    for (size_t i = 0; i < flags.size(); ++i) {
      const std::string& flag = flags[i];
      const bool is_bare = !flag.starts_with('-') && !is_in_quotes;
      for (const char letter : flag) is_in_quotes ^= letter == '"' || letter == '\'';
      if (flag.starts_with("--xla_gpu_deterministic_reductions")) {
        add("broken", "XLA exits on the retired flag --xla_gpu_deterministic_reductions",
            "put --xla_gpu_deterministic_ops=true in XLA_FLAGS instead");
      } else if (flag.starts_with("--xla_cpu_multi_thread_eigen") ||
                 flag.starts_with("intra_op_parallelism_threads")) {
        add("folklore",
            flag.substr(0, flag.find('=')) + " in XLA_FLAGS does not limit XLA's threads",
            "set PJRT_NPROC=1");
      } else if (flag == "--xla_cpu_enable_fast_math=true") {
        add("risk", flag + " in XLA_FLAGS changes how sums round", "give every run the same flags");
      }
      if (std::error_code ignored; is_bare && i == 0 && !fs::exists(flag, ignored)) {
        add("broken", "XLA_FLAGS does not start with a dash, so XLA treats it as a file name",
            "start each flag with --");
      } else if (is_bare && i > 0 && i + 1 < flags.size()) {
        add("ignored", fmt::format("XLA drops every flag in XLA_FLAGS after '{}'", flag),
            "remove that word, which has no dashes");
      }
    }
  }

  void cuda_libraries() {
    const std::string workspace = value("CUBLAS_WORKSPACE_CONFIG");
    const bool is_demanded = is_before("torch", 2, 10) && here_.packages.contains("torch cuda");
    if (workspace != ":4096:8" && workspace != ":16:8" &&
        (!workspace.empty() || (is_demanded && !here_.gpus.gpus.empty()))) {
      add("risk",
          (workspace.empty()
               ? "CUBLAS_WORKSPACE_CONFIG is unset"
               : shown("CUBLAS_WORKSPACE_CONFIG") +
                     " is not a value for which cuBLAS guarantees reproducible results") +
              (is_demanded ? ", and this PyTorch's deterministic mode then throws" : ""),
          "set it to :4096:8");
    }
    if (value("CUBLAS_EMULATE_DOUBLE_PRECISION") == "1") {
      add("risk",
          "CUBLAS_EMULATE_DOUBLE_PRECISION=1 gives different results whenever memory runs short",
          "unset it");
    }
    if (letters_of(value("NCCL_PROTO")) == "LL128") {
      add("risk", "NCCL_PROTO=LL128 can corrupt data on platforms that do not support it",
          "unset it");
    }
    for (const std::string& path : here_.nccl_files) {
      add("risk", path + " gives NCCL settings that the environment does not show",
          "keep it equal on the machines that you compare");
    }
  }

  void gpus() {
    const launch::GpuInventory& inventory = here_.gpus;
    if (!inventory.trouble.empty()) {
      add("broken", "NVIDIA's management library does not answer: " + inventory.trouble,
          "see whether nvidia-smi works; after a driver upgrade, reboot");
    }
    const auto built_for = here_.version_of("torch cuda");
    if (built_for && inventory.cuda > 0 && built_for->first > inventory.cuda / 1000) {
      add("broken",
          fmt::format("PyTorch is built for CUDA {}, and the driver supports CUDA {}",
                      built_for->first, inventory.cuda / 1000),
          "upgrade the driver, or install a PyTorch for the older CUDA");
    }
    std::set<std::string> models;
    for (size_t i = 0; i < inventory.gpus.size(); ++i) {
      const launch::Gpu& gpu = inventory.gpus[i];
      models.insert(gpu.model);
      if (gpu.memory_used <= gpu.memory / 10) continue;
      add("risk",
          fmt::format(
              "{}% of GPU {}'s memory is in use, and cuDNN chooses algorithms by free memory",
              100 * gpu.memory_used / gpu.memory, i),
          "compare runs on an idle GPU");
    }
    if (models.size() > 1 && !value("CUDA_VISIBLE_DEVICES").starts_with("GPU-")) {
      add("risk", "the GPUs are of different models, which give different bits",
          "choose one by its UUID in CUDA_VISIBLE_DEVICES");
    }
  }

  void visible_devices() {
    const std::vector<launch::Gpu>& gpus = here_.gpus.gpus;
    if (gpus.empty() || !has("CUDA_VISIBLE_DEVICES") || value("CUDA_VISIBLE_DEVICES") == "-1")
      return;
    for (const std::string& word : split(value("CUDA_VISIBLE_DEVICES"), ',')) {
      const std::string_view device = trimmed(word);
      const bool is_uuid = std::any_of(gpus.begin(), gpus.end(), [&](const launch::Gpu& gpu) {
        return gpu.uuid.starts_with(device);
      });
      if (is_uuid || device.starts_with("MIG-") ||
          whole_number(device).value_or(UINT64_MAX) < gpus.size()) {
        continue;
      }
      return add("ignored",
                 fmt::format("CUDA_VISIBLE_DEVICES ends at '{}', which names no GPU", device),
                 fmt::format("use numbers below {}, or UUIDs", gpus.size()));
    }
  }

  const Surroundings& here_;
  std::vector<Advice> findings_;
};

}  // namespace

std::vector<Advice> advice_for(const Surroundings& surroundings) {
  return Examiner(surroundings).examine();
}

}  // namespace traindiff::commands
