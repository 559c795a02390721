#include "compare/layouts/layout_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

namespace traindiff::compare {
namespace {

constexpr size_t kMostPermutedAxes = 6;
constexpr uint64_t kSamples = 256;

std::set<int64_t> running_products(const Shape& shape) {
  std::set<int64_t> products = {1};
  int64_t product = 1;
  for (const int64_t extent : shape) products.insert(product *= extent);
  return products;
}

// Whether one shape is the other with neighbouring axes merged.
bool is_regrouping(const Shape& one, const Shape& other) {
  const std::set<int64_t> x = running_products(one);
  const std::set<int64_t> y = running_products(other);
  return std::includes(x.begin(), x.end(), y.begin(), y.end()) ||
         std::includes(y.begin(), y.end(), x.begin(), x.end());
}

Shape permuted(const Shape& shape, const std::vector<int64_t>& order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(shape[axis]);
  return result;
}

Layout transposition(const std::vector<int64_t>& order) {
  if (std::is_sorted(order.begin(), order.end())) return {};
  return {{LayoutStep::kTranspose, order}};
}

// Axes of one element stay in place, since moving them changes nothing.
std::vector<std::vector<int64_t>> axis_orders(const Shape& shape) {
  std::vector<int64_t> places;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) places.push_back(static_cast<int64_t>(axis));
  }
  std::vector<std::vector<int64_t>> orders;
  std::vector<int64_t> moved = places;
  do {
    std::vector<int64_t>& order = orders.emplace_back(shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = 0; i < places.size(); ++i) order[places[i]] = moved[i];
  } while (places.size() <= kMostPermutedAxes && std::next_permutation(moved.begin(), moved.end()));
  return orders;
}

}  // namespace

std::vector<Layout> axis_layouts(const Shape& from, const Shape& to) {
  std::vector<Layout> layouts;
  if (element_count(from) != element_count(to)) return layouts;
  for (const std::vector<int64_t>& order : axis_orders(from)) {
    if (is_regrouping(permuted(from, order), to)) layouts.push_back(transposition(order));
  }
  // A kernel's spatial axes are all but its first two, or all but its last two.
  const size_t unflipped = layouts.size();
  for (const int64_t first : {0, 2}) {
    if (from.size() < 3 || from.size() != to.size()) break;
    std::vector<int64_t> spatial(from.size() - 2);
    std::iota(spatial.begin(), spatial.end(), first);
    if (element_count(permuted(from, spatial)) == 1) continue;
    for (size_t i = 0; i < unflipped; ++i) {
      Layout layout = layouts[i];
      layout.insert(layout.begin(), {LayoutStep::kFlip, spatial});
      layouts.push_back(std::move(layout));
    }
  }
  return layouts;
}

std::vector<Layout> flattening_layouts(const Shape& from, const Shape& to) {
  std::vector<Layout> layouts;
  if (from.size() > 2 || from.size() != to.size()) return layouts;
  for (const std::vector<int64_t>& order : axis_orders(from)) {
    if (permuted(from, order) != to) continue;
    for (int64_t axis = 0; axis < static_cast<int64_t>(from.size()); ++axis) {
      std::vector<int64_t> swapped;
      for (const int64_t each : order) {
        if (each == axis) swapped.push_back(axis + 1);
        swapped.push_back(each > axis ? each + 1 : each);
      }
      for (int64_t major = 2; major <= from[axis] / 2; ++major) {
        if (from[axis] % major != 0) continue;
        Shape split = from;
        split[axis] /= major;
        split.insert(split.begin() + axis, major);
        layouts.push_back({{LayoutStep::kReshape, split}, {LayoutStep::kTranspose, swapped}});
      }
    }
  }
  return layouts;
}

Fingerprint::Fingerprint(const Values& whole, const View& view) {
  const uint64_t size = view.size();
  const auto value_at = [&](uint64_t position) { return whole[view[position]]; };
  std::minstd_rand random;
  for (uint64_t i = 0; i < std::min(kSamples, size); ++i) {
    const uint64_t high = random();
    positions_.push_back(size <= kSamples ? i : (high << 31U | random()) % size);
  }
  // Random elements of a sparse tensor, such as the gradient of an embedding, may all be zero.
  const double usual = size == 0 ? 0 : value_at(positions_.front());
  const auto unusual = [&](uint64_t position) { return value_at(position) != usual; };
  if (size > kSamples && std::count_if(positions_.begin(), positions_.end(), unusual) < 16) {
    for (uint64_t i = 0; i < size && positions_.size() < 2 * kSamples; ++i) {
      if (unusual(i)) positions_.push_back(i);
    }
  }
  std::erase_if(positions_, [&](uint64_t position) { return !std::isfinite(value_at(position)); });
  for (const uint64_t position : positions_) values_.push_back(value_at(position));
  if (compare::is_constant(values_)) return;
  const double mean =
      std::reduce(values_.begin(), values_.end()) / static_cast<double>(values_.size());
  spread_ = distance(values_, Values(values_.size(), mean));
}

double Fingerprint::distance_to(const Values& whole, const View& view) const {
  const double limit = std::pow(kRelated * spread_, 2);
  double squares = 0;
  for (size_t i = 0; i < positions_.size() && squares <= limit; ++i) {
    const double apart = whole[view[positions_[i]]] - values_[i];
    squares += apart * apart;
  }
  return squares == 0 ? 0 : std::sqrt(squares) / spread_;
}

std::optional<FoundLayout> nearest_layout(const Fingerprint& wanted, const Values& whole,
                                          const Shape& shape, const Piece& piece,
                                          const std::vector<Layout>& layouts) {
  std::optional<FoundLayout> best;
  for (const Layout& layout : layouts) {
    const double apart = wanted.distance_to(whole, View(shape, piece.ranges, layout));
    if (apart <= Fingerprint::kRelated && (!best || apart < best->distance)) best = {layout, apart};
    if (apart == 0) break;
  }
  return best;
}

std::optional<FoundLayout> nearest_layout(const Values& wanted, const Shape& wanted_shape,
                                          const Values& values, const Shape& shape) {
  if (wanted.size() != values.size()) return std::nullopt;
  std::vector<Layout> layouts = axis_layouts(shape, wanted_shape);
  if (layouts.empty() || !layouts.front().empty()) layouts.emplace_back();
  for (Layout& each : flattening_layouts(shape, wanted_shape)) layouts.push_back(std::move(each));
  return nearest_layout(Fingerprint(wanted, View(wanted_shape, {})), values, shape, {}, layouts);
}

}  // namespace traindiff::compare
