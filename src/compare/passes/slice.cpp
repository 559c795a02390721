#include "compare/passes/slice.hpp"

#include <algorithm>
#include <numeric>

namespace traindiff::compare {
namespace {

// Those of this extent, from `likeliest` on.
std::vector<size_t> axes_of(const Shape& shape, int64_t extent, size_t likeliest) {
  std::vector<size_t> axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = (likeliest + i) % shape.size();
    if (shape[axis] == extent) axes.push_back(axis);
  }
  return axes;
}

Shape with_first_split(const Shape& shape, int64_t outer) {
  Shape split = shape;
  split.front() /= outer;
  split.insert(split.begin(), outer);
  return split;
}

}  // namespace

Shape Slice::free_shape() const {
  Shape free;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (positions[axis] == kFree && shape[axis] != 1) free.push_back(shape[axis]);
  }
  return free;
}

void Slice::for_each_run(const std::function<void(uint64_t, uint64_t)>& visit) const {
  size_t outer = shape.size();
  uint64_t run = 1;
  for (; outer > 0 && positions[outer - 1] == kFree; --outer) run *= shape[outer - 1];
  const std::function<void(size_t, uint64_t)> descend = [&](size_t axis, uint64_t index) {
    if (axis == outer) return visit(index * run, run);
    const bool is_free = positions[axis] == kFree;
    const int64_t first = is_free ? 0 : positions[axis];
    for (int64_t i = first; i < (is_free ? shape[axis] : first + 1); ++i)
      descend(axis + 1, index * shape[axis] + i);
  };
  if (run > 0) descend(0, 0);
}

Slice whole(const Shape& shape) { return {shape, std::vector(shape.size(), Slice::kFree)}; }

Slice along(const Shape& shape, size_t axis, int64_t position) {
  Slice slice = whole(shape);
  slice.positions.at(axis) = position;
  return slice;
}

std::vector<Slice> slices_of_row(const Shape& shape, const Frame& frame, int64_t row) {
  if (frame.rows == 1) return {whole(shape)};
  std::vector<Slice> slices;
  for (const size_t axis :
       axes_of(shape, frame.rows, frame.is_time_major && shape.size() > 2 ? 1 : 0))
    slices.push_back(along(shape, axis, row));
  if (shape.size() > 1 && shape.front() > frame.rows && shape.front() % frame.rows == 0 &&
      !frame.is_time_major)
    slices.push_back(along(with_first_split(shape, frame.rows), 0, row));
  return slices;
}

std::vector<Slice> slices_of_token(const Shape& shape, const Frame& frame, int64_t row,
                                   int64_t column) {
  if (frame.columns == 1) return slices_of_row(shape, frame, row);
  std::vector<Slice> slices;
  const size_t usual =
      frame.is_time_major || (frame.rows == 1 && shape.size() < 3 && !shape.empty() && shape[0] > 1)
          ? 0
          : 1;
  for (const size_t token_axis : axes_of(shape, frame.columns, usual)) {
    if (frame.rows == 1) slices.push_back(along(shape, token_axis, column));
    for (const size_t row_axis : axes_of(shape, frame.rows, 1 - usual)) {
      if (frame.rows == 1 || row_axis == token_axis) continue;
      slices.push_back(along(shape, token_axis, column));
      slices.back().positions[row_axis] = row;
    }
  }
  if (frame.rows > 1 && !shape.empty() && shape.front() == frame.rows * frame.columns)
    slices.push_back(along(
        shape, 0, frame.is_time_major ? column * frame.rows + row : row * frame.columns + column));
  return slices;
}

}  // namespace traindiff::compare
