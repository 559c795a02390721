#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace traindiff::launch {

// What the driver will not tell is left empty.
struct Gpu {
  std::string model;
  std::string uuid;
  std::string capability;  // "8.0"
  std::optional<int> sms;
  uint64_t memory = 0;
  uint64_t memory_used = 0;
};

struct GpuInventory {
  std::string driver;
  int cuda = 0;           // the newest that the driver supports, as 1000 * major + 10 * minor
  std::vector<Gpu> gpus;  // in the order of the PCI bus, whatever CUDA_VISIBLE_DEVICES says
  std::string trouble;    // why NVML is there and does not answer
};

// From NVIDIA's management library, which creates no CUDA context. It is asked once.
const GpuInventory& gpu_inventory();

}  // namespace traindiff::launch
