#include "commands/doctor/probes/atomic_sums.hpp"

namespace traindiff::commands::probe {
namespace {

__global__ void atomic_sums(const float* values, unsigned count, float* sums, unsigned sum_count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(&sums[i % sum_count], values[i]);
}

}  // namespace

cudaError_t launch_atomic_sums(const float* values, unsigned count, float* sums,
                               unsigned sum_count) {
  constexpr unsigned kThreads = 256;
  atomic_sums<<<(count + kThreads - 1) / kThreads, kThreads>>>(values, count, sums, sum_count);
  return cudaGetLastError();
}

}  // namespace traindiff::commands::probe
