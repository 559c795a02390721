#pragma once

#include <cuda_runtime_api.h>

namespace traindiff::commands::probe {

// Adds value i to sum i % `sum_count`, one thread a value.
cudaError_t launch_atomic_sums(const float* values, unsigned count, float* sums,
                               unsigned sum_count);

}  // namespace traindiff::commands::probe
