#include "launch/provenance/gpus.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

namespace traindiff::launch {
namespace {

// The calls are those of nvml.h, which comes only with the CUDA toolkit. Each returns 0 for
// success.
class Nvml {
 public:
  using Device = void*;
  struct Memory {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used;
  };

  explicit Nvml(void* library) : library_(library) {}

  template <typename... Arguments>
  bool call(const char* symbol, Arguments... arguments) {
    constexpr int kFunctionNotFound = 13;
    const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, symbol));
    result_ = function != nullptr ? function(arguments...) : kFunctionNotFound;
    return result_ == 0;
  }

  template <typename... Arguments>
  std::string text(const char* symbol, Arguments... arguments) {
    std::array<char, 97> buffer{};  // no name, UUID or version is longer than 96
    return call(symbol, arguments..., buffer.data(), 96U) ? buffer.data() : "";
  }

  std::string last_error() const {
    const auto describe =
        reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "nvmlErrorString"));
    return describe != nullptr ? describe(result_) : fmt::format("error {}", result_);
  }

 private:
  void* library_;
  int result_ = 0;
};

// NVML counts cores, not multiprocessors. Unknown for the architectures that CUDA has left behind,
// and for those that came after this was written.
std::optional<int> sms_of(unsigned cores, int major, int minor) {
  if (major < 7 || major > 12) return std::nullopt;
  const unsigned per_sm = major == 7 || (major == 8 && minor == 0) ? 64 : 128;
  return cores > 0 && cores % per_sm == 0 ? std::optional<int>(cores / per_sm) : std::nullopt;
}

Gpu describe_gpu(Nvml& nvml, Nvml::Device device) {
  Gpu gpu{.model = nvml.text("nvmlDeviceGetName", device),
          .uuid = nvml.text("nvmlDeviceGetUUID", device)};
  int major = 0;
  int minor = 0;
  if (nvml.call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor)) {
    gpu.capability = fmt::format("{}.{}", major, minor);
  }
  if (unsigned cores = 0; nvml.call("nvmlDeviceGetNumGpuCores", device, &cores)) {
    gpu.sms = sms_of(cores, major, minor);
  }
  if (Nvml::Memory memory{}; nvml.call("nvmlDeviceGetMemoryInfo", device, &memory)) {
    gpu.memory = memory.total;
    gpu.memory_used = memory.used;
  }
  return gpu;
}

GpuInventory take_inventory() {
  void* library = ::dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  if (library == nullptr) return {};
  Nvml nvml(library);
  if (!nvml.call("nvmlInit_v2")) return {.trouble = nvml.last_error()};
  GpuInventory inventory{.driver = nvml.text("nvmlSystemGetDriverVersion")};
  if (!nvml.call("nvmlSystemGetCudaDriverVersion_v2", &inventory.cuda)) inventory.cuda = 0;
  unsigned count = 0;
  if (!nvml.call("nvmlDeviceGetCount_v2", &count)) inventory.trouble = nvml.last_error();
  for (unsigned index = 0; index < count; ++index) {
    if (Nvml::Device device = nullptr; nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device)) {
      inventory.gpus.push_back(describe_gpu(nvml, device));
    } else {
      inventory.trouble = fmt::format("GPU {}: {}", index, nvml.last_error());
    }
  }
  if (!nvml.call("nvmlShutdown")) inventory.trouble = nvml.last_error();
  return inventory;
}

}  // namespace

const GpuInventory& gpu_inventory() {
  static const GpuInventory inventory = take_inventory();
  return inventory;
}

}  // namespace traindiff::launch
