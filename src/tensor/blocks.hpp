#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "tensor/tensor.hpp"

namespace traindiff::inline tensor {

// One tensor, or two of one shape that are read side by side.
struct TensorPair {
  const Tensor* a = nullptr;
  const Tensor* b = nullptr;
};

// The same elements of both tensors. Each block but a tensor's last is whole digest chunks.
struct Block {
  size_t pair = 0;
  uint64_t first_element = 0;
  Bytes a;
  Bytes b;
  size_t worker = 0;  // below kMostWorkers. Each gets its blocks in order, one at a time.
};

// Memory saturates at about this many threads, and each holds a block of both sides.
inline constexpr size_t kMostWorkers = 8;

// Reads every element once, on several threads, and calls `visit` for each block, in any order and
// concurrently. Memory does not grow with the size of the tensors. If it throws, discard whatever
// `visit` has computed.
void for_each_block(std::span<const TensorPair> pairs,
                    const std::function<void(const Block&)>& visit, const Progress& progress);

}  // namespace traindiff::inline tensor
