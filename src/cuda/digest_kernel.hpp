#pragma once

#include <span>
#include <string>
#include <vector>

#include "cuda/context.hpp"
#include "tensor/digest.hpp"

namespace traindiff::cuda {

// The kernel as loaded into one context, with all the device memory that traindiff ever holds
// there. That memory goes with the context, which may end first, so there is no destructor.
class DigestKernel {
 public:
  // Loads the fatbin and checks it against the CPU. Throws an Error if anything fails.
  DigestKernel(const BorrowedContext& context, const std::string& fatbin);
  DigestKernel(const DigestKernel&) = delete;
  DigestKernel& operator=(const DigestKernel&) = delete;

  // One launch and one wait for every 2 GiB or 4,096 arrays.
  std::vector<Digest> digests(const BorrowedContext& context,
                              std::span<const DeviceArray* const> arrays);

 private:
  struct Staging;

  void launch(const BorrowedContext& context, uint64_t* hashes);
  void check_against_cpu(const BorrowedContext& context);
  void release(Stream stream) noexcept;

  const Driver& driver_;
  Module module_ = nullptr;
  Function function_ = nullptr;
  Address workspace_ = 0;
  Staging* staging_ = nullptr;  // pinned host memory
};

}  // namespace traindiff::cuda
