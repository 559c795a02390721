#pragma once

#include <functional>
#include <vector>

#include "tensor/dtype.hpp"

namespace traindiff::compare {

// How a call's input is laid out.
struct Frame {
  int64_t rows = 1;
  int64_t columns = 0;  // of tokens; 0 where a row is one unit
  bool is_time_major = false;
};

// The elements of a tensor at which some axes have fixed positions.
struct Slice {
  static constexpr int64_t kFree = -1;

  Shape shape;  // of the tensor, perhaps with its first axis taken for two
  std::vector<int64_t> positions;

  Shape free_shape() const;  // without extents of 1
  uint64_t size() const { return element_count(free_shape()); }
  // In row-major order.
  void for_each_run(const std::function<void(uint64_t first, uint64_t count)>& visit) const;
};

Slice whole(const Shape& shape);
Slice along(const Shape& shape, size_t axis, int64_t position);

// Where in a tensor a row's or a token's own values may lie, the likeliest first.
std::vector<Slice> slices_of_row(const Shape& shape, const Frame& frame, int64_t row);
std::vector<Slice> slices_of_token(const Shape& shape, const Frame& frame, int64_t row,
                                   int64_t column);

}  // namespace traindiff::compare
