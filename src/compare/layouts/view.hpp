#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compare/layouts/values.hpp"
#include "tensor/dtype.hpp"

namespace traindiff::compare {

// A tensor, or a part of one, such as the queries of a fused projection.
struct Piece {
  struct Range {
    size_t axis = 0;
    int64_t begin = 0;
    int64_t end = 0;

    bool operator==(const Range&) const = default;
  };

  std::string name;
  std::vector<Range> ranges;  // by axis

  bool operator==(const Piece&) const = default;
  // "qkv.weight[0:64]", "kernel[:, 32:64]".
  std::string text() const;
};

// One of the steps that put values into another order. They work as NumPy's do.
struct LayoutStep {
  enum Type : uint8_t { kReshape, kTranspose, kFlip };

  Type type = kReshape;
  std::vector<int64_t> numbers;

  bool operator==(const LayoutStep&) const = default;
};

using Layout = std::vector<LayoutStep>;

// "flip 0 1 | transpose 2 3 0 1".
std::string layout_text(const Layout& layout);

// Where each element of a relaid piece lies in its tensor.
class View {
 public:
  // Throws an Error if the ranges or the layout do not fit the shape.
  View(const Shape& whole, const std::vector<Piece::Range>& ranges, const Layout& layout = {});

  const Shape& shape() const { return stages_.back().shape; }
  uint64_t size() const { return element_count(shape()); }
  // Whether it is the whole tensor in its own order.
  bool is_identity() const;

  uint64_t operator[](uint64_t index) const;
  std::vector<uint64_t> indices() const;

  Values gather(Values whole) const;
  void scatter(const Values& piece, Values& whole) const;

 private:
  // Each reshape starts a stage, which indexes the one before.
  struct Stage {
    Shape shape;
    std::vector<int64_t> strides;
    int64_t offset = 0;
  };

  void add_stage(Shape shape);
  void apply(const LayoutStep& step);

  uint64_t whole_size_;
  std::vector<Stage> stages_;
};

}  // namespace traindiff::compare
