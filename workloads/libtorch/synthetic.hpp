// Synthetic data from a counter, equal bit for bit to that of jax/synthetic.py.
#pragma once

#include <torch/types.h>

#include <cstdint>

namespace workloads {

// The draws of one batch, on the CPU. Each depends on how many values were drawn before it.
class Synthetic {
 public:
  Synthetic(uint64_t seed, uint64_t step) : counter_(mix(mix(seed) + step)) {}

  // In [-2, 2), so that the variance is near 1.
  torch::Tensor uniform(at::IntArrayRef shape) {
    return bits(shape).to(torch::kFloat) / (1 << 22) - 2;
  }

  // In [low, high).
  torch::Tensor integers(int64_t low, int64_t high, at::IntArrayRef shape) {
    return bits(shape) % (high - low) + low;
  }

  // True at the start of each row, for `shortest` to `length` places.
  torch::Tensor mask(int64_t shortest, int64_t size, int64_t length) {
    return torch::arange(length) < integers(shortest, length + 1, {size, 1});
  }

 private:
  // One round of SplitMix64.
  static uint64_t mix(uint64_t x) {
    x += 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
  }

  // 24 bits for each value, which a float holds exactly.
  torch::Tensor bits(at::IntArrayRef shape) {
    torch::Tensor drawn = torch::empty(shape, torch::kLong);
    auto* value = drawn.data_ptr<int64_t>();
    for (const int64_t* end = value + drawn.numel(); value != end; ++value) {
      *value = static_cast<int64_t>(mix(counter_++) >> 40);
    }
    return drawn;
  }

  uint64_t counter_;
};

}  // namespace workloads
