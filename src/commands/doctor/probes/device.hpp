// Device memory for the probes, with every return code checked. Nothing is freed: a probe's process
// ends with its one experiment.
#pragma once

#include <cuda_runtime_api.h>

#include "commands/doctor/probes/probe.hpp"

#define CHECKED(call) check((call), #call)

namespace traindiff::commands::probe {

[[noreturn]] inline void fail(const std::string& call, const char* reason) {
  throw std::runtime_error(call.substr(0, call.find('(')) + ": " + reason);
}

inline void check(cudaError_t result, const char* call) {
  if (result != cudaSuccess) fail(call, cudaGetErrorString(result));
}

inline void need_a_device() {
  int driver = 0;
  CHECKED(cudaDriverGetVersion(&driver));
  if (driver == 0) throw Unavailable("no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result != cudaSuccess) throw Unavailable(cudaGetErrorString(result));
  if (count == 0) throw Unavailable("CUDA sees no device");
}

inline void* allocate(size_t bytes, const std::string& mode) {
  void* memory = nullptr;
  int is_supported = 0;
  if (mode == "pool") {
    CHECKED(cudaDeviceGetAttribute(&is_supported, cudaDevAttrMemoryPoolsSupported, 0));
    if (is_supported == 0) throw Unavailable("this device has no memory pools");
    CHECKED(cudaMallocAsync(&memory, bytes, nullptr));
  } else if (mode == "managed") {
    CHECKED(cudaDeviceGetAttribute(&is_supported, cudaDevAttrManagedMemory, 0));
    if (is_supported == 0) throw Unavailable("this device has no managed memory");
    CHECKED(cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal));
  } else {
    CHECKED(cudaMalloc(&memory, bytes + sizeof(float)));
    if (mode == "slice") memory = static_cast<float*>(memory) + 1;
  }
  return memory;
}

// Each call has ended on every stream when it returns.
class DeviceFloats {
 public:
  explicit DeviceFloats(const std::vector<float>& values, const std::string& mode = "plain")
      : count_(values.size()), data_(static_cast<float*>(allocate(bytes(), mode))) {
    CHECKED(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
    CHECKED(cudaDeviceSynchronize());
  }

  float* data() const { return data_; }

  void fill_bytes(int byte) const {
    CHECKED(cudaMemset(data_, byte, bytes()));
    CHECKED(cudaDeviceSynchronize());
  }

  // With NaN, so that a call that writes nothing cannot pass for one that repeats.
  void spoil() const { fill_bytes(0xFF); }

  std::vector<float> read() const {
    std::vector<float> values(count_);
    CHECKED(cudaDeviceSynchronize());
    CHECKED(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  size_t bytes() const { return count_ * sizeof(float); }

  size_t count_;
  float* data_;
};

}  // namespace traindiff::commands::probe
