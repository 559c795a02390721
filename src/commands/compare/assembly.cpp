#include "commands/compare/assembly.hpp"

#include <algorithm>
#include <functional>

namespace traindiff::commands::parity {
namespace {

// Calls `visit(offset in the whole, count)` for the elements of a share, in their order.
template <typename Visit>
void for_each_stretch(const Shape& grid, const std::vector<Picks>& picks, const Visit& visit,
                      size_t axis = 0, int64_t outer = 0) {
  if (grid.empty()) return visit(0, 1);
  for (const auto& [begin, count] : picks[axis]) {
    const int64_t first = outer * grid[axis] + begin;
    if (axis + 1 == grid.size()) visit(first, count);
    for (int64_t i = 0; axis + 1 < grid.size() && i < count; ++i)
      for_each_stretch(grid, picks, visit, axis + 1, first + i);
  }
}

}  // namespace

Shape Share::shape() const {
  Shape extents;
  for (const Picks& along : picks) {
    extents.push_back(0);
    for (const Stretch& stretch : along) extents.back() += stretch.count;
  }
  return extents;
}

bool Assembly::is_whole(const Share& share) const {
  return share.shape() == grid && std::all_of(share.picks.begin(), share.picks.end(),
                                              [](const Picks& each) { return each.size() == 1; });
}

std::vector<bool> Assembly::coverage() const {
  std::vector<bool> covered(element_count(grid));
  for (const Share& share : shares) {
    for_each_stretch(grid, share.picks, [&](int64_t first, int64_t count) {
      std::fill_n(covered.begin() + first, count, true);
    });
  }
  return covered;
}

void Assembly::place(const Share& share, const compare::Values& values, compare::Values& whole,
                     bool adds) const {
  auto from = values.begin();
  for_each_stretch(grid, share.picks, [&](int64_t first, int64_t count) {
    const auto to = whole.begin() + first;
    if (adds) {
      std::transform(from, from + count, to, to, std::plus());
    } else {
      std::copy_n(from, count, to);
    }
    from += count;
  });
}

compare::Values Assembly::share_of(size_t index, const compare::Values& whole) const {
  const Share& share = shares[index];
  const auto starts_alike = [&](const Share& other) {
    return std::equal(share.picks.begin(), share.picks.end(), other.picks.begin(),
                      [](const Picks& x, const Picks& y) { return x[0].begin == y[0].begin; });
  };
  // Of shares that add up, the first takes it all.
  if (overlap == Overlap::kSum &&
      std::any_of(shares.begin(), shares.begin() + static_cast<ptrdiff_t>(index), starts_alike))
    return compare::Values(element_count(share.shape()));
  compare::Values values;
  values.reserve(element_count(share.shape()));
  for_each_stretch(grid, share.picks, [&](int64_t first, int64_t count) {
    values.insert(values.end(), whole.begin() + first, whole.begin() + first + count);
  });
  return values;
}

std::vector<Picks> box_at(const Shape& origin, const Shape& extent) {
  std::vector<Picks> picks;
  picks.reserve(extent.size());
  for (size_t axis = 0; axis < extent.size(); ++axis)
    picks.push_back({{axis < origin.size() ? origin[axis] : 0, extent[axis]}});
  return picks;
}

bool reorder(Assembly& assembly, size_t axis, const std::vector<int64_t>& order) {
  if (order.empty() || axis >= assembly.grid.size() || assembly.grid[axis] % std::ssize(order) != 0)
    return false;
  const int64_t rows = assembly.grid[axis] / std::ssize(order);  // of one example
  for (Share& share : assembly.shares) {
    Picks moved;
    for (const auto& [begin, count] : share.picks[axis]) {
      for (int64_t row = begin; row < begin + count; ++row) {
        const int64_t to = order[row / rows] * rows + row % rows;
        if (moved.empty() || moved.back().begin + moved.back().count != to)
          moved.push_back({to, 0});
        ++moved.back().count;
      }
    }
    share.picks[axis] = std::move(moved);
  }
  return true;
}

}  // namespace traindiff::commands::parity
