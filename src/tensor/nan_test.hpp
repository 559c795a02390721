// Both the host's compiler and nvcc read this.
#pragma once

#include <cstdint>

namespace traindiff::inline tensor {

// A number of `bits` bits is NaN if they, after `flip` and `mask`, exceed `limit`.
struct NanTest {
  uint64_t flip = 0;
  uint64_t mask = 0;
  uint64_t limit = 0;
  uint32_t bits = 0;  // 0 where there is no such test
};

}  // namespace traindiff::inline tensor
