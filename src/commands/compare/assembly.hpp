#pragma once

#include <string>
#include <vector>

#include "compare/layouts/values.hpp"

// How stored tensors make up one whole: the shards of ranks, or the parts of a global batch.
namespace traindiff::commands::parity {

// Indices in a row along one axis.
struct Stretch {
  int64_t begin = 0;
  int64_t count = 0;
};
using Picks = std::vector<Stretch>;

// One stored tensor. Its elements are, in order, those that `picks` selects along each axis.
struct Share {
  int rank = 0;
  std::string name;
  std::vector<Picks> picks;
  std::string key;  // under which the agent takes another value for it, where that is not its name

  Shape shape() const;
};

struct Assembly {
  // Of shares that cover the same elements.
  enum class Overlap : uint8_t { kFirst, kMean, kSum };

  Shape grid;   // that the picks refer to
  Shape shape;  // of the whole, which has as many elements
  DType dtype = DType::kFloat32;
  std::vector<Share> shares;
  Overlap overlap = Overlap::kFirst;

  bool is_whole(const Share& share) const;
  std::vector<bool> coverage() const;

  // Puts the values of a share in their places, or adds them to what is there.
  void place(const Share& share, const compare::Values& values, compare::Values& whole,
             bool adds) const;
  // What a share must hold for the whole to have these values.
  compare::Values share_of(size_t index, const compare::Values& whole) const;
};

std::vector<Picks> box_at(const Shape& origin, const Shape& extent);

// Moves the examples along `axis`: the one at place i goes to `order[i]`. False if the extent is
// no multiple of their number.
bool reorder(Assembly& assembly, size_t axis, const std::vector<int64_t>& order);

}  // namespace traindiff::commands::parity
