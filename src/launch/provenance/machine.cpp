#include "launch/provenance/machine.hpp"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "base/text.hpp"
#include "launch/provenance/gpus.hpp"

namespace traindiff::launch {
namespace {

// The value of the first "key: value" line whose key starts so, or "".
std::string field_of(const fs::path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return "";
}

std::string vector_features() {
  std::vector<std::string> features =
      split(field_of("/proc/cpuinfo", "flags") + field_of("/proc/cpuinfo", "Features"), ' ');
  std::erase_if(features, [](const std::string& name) {
    return !name.starts_with("avx") && !name.starts_with("amx") && !name.starts_with("sve") &&
           !name.starts_with("asimd") && name != "fma" && name != "bf16";
  });
  return joined(features, " ");
}

// Each kind is named once: the number of GPUs that a machine has changes no result.
void describe_gpus(Settings& machine) {
  std::vector<std::string> models;
  std::vector<std::string> sms;
  for (const Gpu& gpu : gpu_inventory().gpus) {
    add_once(models, gpu.model);
    if (gpu.sms) add_once(sms, std::to_string(*gpu.sms));
  }
  machine["gpu driver"] = gpu_inventory().driver;
  if (machine["gpu driver"].empty()) {  // A container can have the driver without NVML.
    machine["gpu driver"] = field_of("/proc/driver/nvidia/version", "NVRM version");
    std::error_code ignored;
    for (const auto& gpu : fs::directory_iterator("/proc/driver/nvidia/gpus", ignored)) {
      add_once(models, field_of(gpu.path() / "information", "Model"));
    }
  }
  machine["gpu"] = joined(models, ", ");
  machine["gpu SMs"] = joined(sms, ", ");
}

}  // namespace

Settings describe_machine() {
  Settings machine = {{"cpu", field_of("/proc/cpuinfo", "model name")},
                      {"cpu features", vector_features()}};
  describe_gpus(machine);
  if (cpu_set_t cores; ::sched_getaffinity(0, sizeof cores, &cores) == 0) {
    machine["cores"] = std::to_string(CPU_COUNT(&cores));
  }
  if (utsname system{}; ::uname(&system) == 0) machine["architecture"] = system.machine;
  if (std::array<char, 64> libc{}; ::confstr(_CS_GNU_LIBC_VERSION, libc.data(), libc.size()) > 0) {
    machine["libc"] = libc.data();
  }
  std::erase_if(machine, [](const auto& entry) { return entry.second.empty(); });
  return machine;
}

}  // namespace traindiff::launch
