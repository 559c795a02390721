#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tensor/dtype.hpp"
#include "tensor/source.hpp"

// Turns the ways in which arrays are stored (strided, transposed, split into shards or chunks)
// into plain row-major bytes. Every shape here has passed the limits on elements and axes.
namespace traindiff::inline tensor {

// A rectangular part of an array.
struct Box {
  Shape origin;
  Shape extent;
};

// The boxes that make up `count` consecutive elements of a row-major array, in order.
std::vector<Box> boxes_of_range(const Shape& shape, uint64_t first, uint64_t count);

// The byte strides of an array stored with its last axis fastest, or its first.
Shape row_major_strides(const Shape& shape, size_t element_size);
Shape column_major_strides(const Shape& shape, size_t element_size);

// The elements of `box`, found in `storage` at `strides` bytes from one another.
struct Tile {
  Box box;
  SourcePtr storage;
  Shape strides;
};

// Throws an Error if the view reaches outside `storage`. `offset` and `strides` are in bytes.
SourcePtr strided_view(const SourcePtr& storage, uint64_t offset, const Shape& shape,
                       const Shape& strides, size_t element_size);

// Throws an Error if pieces overlap or lie outside the array, or if they leave a gap and there is
// no `fill`, the element that stands in the gaps.
SourcePtr assembled(const Shape& shape, size_t element_size, std::vector<Tile> pieces,
                    const std::string& fill = {});

}  // namespace traindiff::inline tensor
