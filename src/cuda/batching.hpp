#pragma once

#include <span>
#include <vector>

#include "cuda/batch.hpp"
#include "cuda/device_array.hpp"
#include "tensor/digest.hpp"

namespace traindiff::cuda {

// False for strides with more axes than a Segment holds.
bool fits_a_segment(const DeviceArray& array);

// One reading of an array by the kernel: to hash it, or with a test, to count its NaNs.
struct Scan {
  DeviceArray array;
  NanTest nans;
};

// Cuts scans into launches, and turns the chunk hashes that come back into their digests. That
// last step is serial and covers 1/2048 of the bytes, so it is the CPU's.
class Batching {
 public:
  explicit Batching(std::vector<Scan> scans) : scans_(std::move(scans)) {}

  // False if nothing was left.
  bool fill(Batch& batch);
  // The hashes of the next batch, in the order in which they were filled.
  void take(std::span<const uint64_t> hashes);
  // One for each scan that is complete. A count of NaNs stands in the low half.
  const std::vector<Digest>& digests() const { return digests_; }

 private:
  std::vector<Scan> scans_;
  size_t next_ = 0;
  uint64_t next_offset_ = 0;
  std::vector<uint64_t> carried_;  // of an array that goes on in the next batch
  std::vector<Digest> digests_;
};

}  // namespace traindiff::cuda
