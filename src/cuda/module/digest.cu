// The digest kernel: only what cannot run on a CPU. The rest is in chunk_kernel.hpp.
#include "cuda/chunk_kernel.hpp"

namespace traindiff::cuda {
namespace {

struct DeviceMemory {
  template <typename T>
  __device__ T load(uint64_t address) const {
    if constexpr (sizeof(T) == sizeof(Pair)) {
      const ulonglong2 words = __ldg(reinterpret_cast<const ulonglong2*>(address));
      return {words.x, words.y};
    } else {
      return __ldg(reinterpret_cast<const T*>(address));
    }
  }
};

struct DeviceWarp {
  Lane lane;

  template <typename Work>
  __device__ __forceinline__ void each(const Work& work) {
    work(threadIdx.x % kLanes, lane);
  }

  __device__ __forceinline__ void add_from(uint32_t mask, int i) {
    constexpr unsigned kAllLanes = 0xFFFFFFFF;
    Pair& share = lane.share[i];
    share.even += __shfl_xor_sync(kAllLanes, share.even, mask);
    share.odd += __shfl_xor_sync(kAllLanes, share.odd, mask);
  }
};

}  // namespace

extern "C" __global__ void __launch_bounds__(kThreadsPerBlock)
    traindiff_hash_chunks(const Batch* __restrict__ batch, uint64_t* __restrict__ hashes) {
  DeviceWarp warp;
  hash_chunk(warp, DeviceMemory{}, blockIdx.x, threadIdx.x, *batch, hashes);
}

}  // namespace traindiff::cuda
