// Runs the digest kernel on the CPU, lane by lane.
#pragma once

#include <array>

#include "cuda/chunk_kernel.hpp"

namespace traindiff::cuda {

class CpuWarp {
 public:
  template <typename Work>
  void each(const Work& work) {
    for (uint32_t index = 0; index < kLanes; ++index) work(index, lanes_[index]);
  }

  void add_from(uint32_t mask, int i) {
    std::array<Pair, kLanes> before{};
    for (uint32_t index = 0; index < kLanes; ++index) before[index] = lanes_[index].share[i];
    for (uint32_t index = 0; index < kLanes; ++index) {
      lanes_[index].share[i] = before[index] + before[index ^ mask];
    }
  }

 private:
  std::array<Lane, kLanes> lanes_{};
};

template <typename Memory>
void launch_on_cpu(uint32_t blocks, uint32_t threads, Memory memory, const Batch& batch,
                   uint64_t* hashes) {
  for (uint32_t block = 0; block < blocks; ++block) {
    for (uint32_t thread = 0; thread < threads; thread += kLanes) {
      CpuWarp warp;
      hash_chunk(warp, memory, block, thread, batch, hashes);
    }
  }
}

}  // namespace traindiff::cuda
