#pragma once

#include <vector>

#include "cuda/driver.hpp"
#include "tensor/bytes.hpp"

namespace traindiff::cuda {

// Pinned host memory for copies that are under way. It grows to what one step needs.
class PinnedArena {
 public:
  explicit PinnedArena(const Driver& driver) : driver_(driver) {}

  // It needs a current context.
  std::byte* take(size_t size);
  // Call these once the device is done with all that was taken.
  void reuse();
  void release();

 private:
  const Driver& driver_;
  std::vector<MutableBytes> blocks_;
  size_t block_ = 0;
  size_t used_ = 0;  // of that block
};

}  // namespace traindiff::cuda
