#pragma once

#include <optional>
#include <vector>

#include "compare/layouts/view.hpp"

namespace traindiff::compare {

// The ways in which values of shape `from` may be those of shape `to`, plainest first: axes in
// another order, then merged or split; and for a convolution's kernel, reversed in space.
std::vector<Layout> axis_layouts(const Shape& from, const Shape& to);

// The same for a matrix or vector with an axis that was flattened from channels and positions in
// the other order, as after a convolution in NCHW and in NHWC.
std::vector<Layout> flattening_layouts(const Shape& from, const Shape& to);

// Some elements of a tensor, by which it is recognised in another layout.
class Fingerprint {
 public:
  Fingerprint(const Values& whole, const View& view);

  bool is_constant() const { return spread_ == 0; }

  // The distance as a share of the spread of the values, so about 1.4 for unrelated ones. It is
  // only known to be large where it is above kRelated.
  double distance_to(const Values& whole, const View& view) const;

  static constexpr double kRelated = 0.5;

 private:
  std::vector<uint64_t> positions_;
  Values values_;
  double spread_ = 0;
};

struct FoundLayout {
  Layout layout;
  double distance = 0;
};

// The layout of a piece of `whole` that is nearest to `wanted`, if any is related to it.
std::optional<FoundLayout> nearest_layout(const Fingerprint& wanted, const Values& whole,
                                          const Shape& shape, const Piece& piece,
                                          const std::vector<Layout>& layouts);

// Among both kinds of layouts, for whole tensors.
std::optional<FoundLayout> nearest_layout(const Values& wanted, const Shape& wanted_shape,
                                          const Values& values, const Shape& shape);

}  // namespace traindiff::compare
