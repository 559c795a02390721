// What one launch of the digest kernel is given. Both the host's compiler and nvcc read this.
#pragma once

#include <cstdint>

#include "tensor/chunk_hash.hpp"
#include "tensor/nan_test.hpp"

namespace traindiff::cuda {

inline constexpr const char* kDigestKernelName = "traindiff_hash_chunks";
inline constexpr uint32_t kLanes = 32;
inline constexpr uint32_t kThreadsPerBlock = 128;

// A tensor, or the part of one that fits into a launch.
struct Segment {
  static constexpr int kMostAxes = 4;
  struct Axis {
    uint64_t extent;
    int64_t stride;  // in bytes
  };

  uint64_t address;  // of the tensor's first element
  uint64_t begin;    // in its row-major bytes; a multiple of the chunk size
  uint64_t end;
  uint32_t first_chunk;  // where its hashes go
  // The axes count units of 1, 2, 4 or 8 bytes, each of which lies at a multiple of its size.
  uint8_t unit_shift;
  uint8_t axis_count;
  bool is_row_major;
  Axis axes[kMostAxes];  // innermost first
  NanTest nans;          // if there is one, each chunk gives its count of NaNs, and not its hash
};

struct Batch {
  static constexpr uint32_t kMostSegments = 4096;
  static constexpr uint32_t kMostChunks = 1U << 17U;  // 2 GiB of tensors

  uint64_t secret[24];  // XXH3's
  uint32_t segment_count;
  uint32_t chunk_count;
  Segment segments[kMostSegments];
};

// A warp hashes a chunk.
constexpr uint32_t blocks_for(uint32_t chunks) {
  return (chunks * kLanes + kThreadsPerBlock - 1) / kThreadsPerBlock;
}

}  // namespace traindiff::cuda
