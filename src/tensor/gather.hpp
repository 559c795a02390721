#pragma once

#include <cstdint>
#include <vector>

#include "tensor/source.hpp"

namespace traindiff::inline tensor {

// One axis of a strided copy; strides are in bytes.
struct GatherAxis {
  uint64_t count = 0;
  uint64_t from_stride = 0;
  uint64_t to_stride = 0;
};

// Copies a strided box that starts at `offset` to `target`. It reads in the order of the storage,
// in bounded pieces, and skips wide gaps.
void gather(const Reader& read, uint64_t offset, std::vector<GatherAxis> axes, size_t element_size,
            std::byte* target, std::vector<std::byte>& scratch);

}  // namespace traindiff::inline tensor
