#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "cuda/device_array.hpp"
#include "cuda/digest_kernel.hpp"

namespace traindiff::cuda {

// Reads the tensors on this process's CUDA devices. Where the kernel cannot be used they are copied
// to the host, with a warning; where even that fails, an Error is thrown. Thread-safe.
class Devices {
 public:
  explicit Devices(fs::path fatbin) : fatbin_(std::move(fatbin)) {}

  // The arrays of one device and stream are hashed together.
  std::vector<Digest> digests(std::span<const DeviceArray> arrays);

  // Gives up the kernel for good, if `bytes` from `row_major` do not have the digest that it gave.
  void confirm(const Digest& digest, Bytes bytes);

  // What has been learned since the last call, as notes: warnings, and what each device is.
  std::vector<std::string> take_news();

 private:
  std::vector<Digest> digests_in(const BorrowedContext& context,
                                 std::span<const DeviceArray* const> arrays);
  DigestKernel& kernel_in(const BorrowedContext& context);
  void give_up_kernel(const std::string& why);
  void describe(const Driver& driver, int device);

  std::mutex mutex_;
  fs::path fatbin_;
  std::map<unsigned long long, DigestKernel> kernels_;  // by context id, which is never reused
  bool has_given_up_ = false;
  std::vector<int> described_;
  std::vector<std::string> news_;
};

// Whether the driver is loaded and this is an address of its own.
bool is_device_address(uint64_t address);

// The array's bytes on the host.
std::vector<std::byte> row_major(const DeviceArray& array);
void overwrite(const DeviceArray& array, Bytes row_major);

}  // namespace traindiff::cuda
