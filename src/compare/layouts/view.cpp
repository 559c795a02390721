#include "compare/layouts/view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace traindiff::compare {

std::string Piece::text() const {
  if (ranges.empty()) return name;
  std::vector<std::string> parts(ranges.back().axis + 1, ":");
  for (const Range& range : ranges)
    parts[range.axis] = fmt::format("{}:{}", range.begin, range.end);
  return fmt::format("{}[{}]", name, joined(parts, ", "));
}

std::string layout_text(const Layout& layout) {
  constexpr std::array kNames = {"reshape", "transpose", "flip"};
  std::vector<std::string> parts;
  for (const LayoutStep& step : layout) {
    parts.push_back(fmt::format("{} {}", kNames.at(step.type), fmt::join(step.numbers, " ")));
  }
  return joined(parts, " | ");
}

View::View(const Shape& whole, const std::vector<Piece::Range>& ranges, const Layout& layout)
    : whole_size_(element_count(whole)) {
  add_stage(whole);
  for (const auto& [axis, begin, end] : ranges) {
    if (axis >= whole.size() || begin < 0 || begin >= end || end > whole[axis]) {
      throw Error(fmt::format("{}:{} on axis {} is outside a tensor of shape {}", begin, end, axis,
                              shape_text(whole)));
    }
    stages_[0].offset += begin * stages_[0].strides[axis];
    stages_[0].shape[axis] = end - begin;
  }
  for (const LayoutStep& step : layout) apply(step);
}

void View::add_stage(Shape shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  stages_.push_back({std::move(shape), std::move(strides)});
}

void View::apply(const LayoutStep& step) {
  const Stage before = stages_.back();
  const std::vector<int64_t>& numbers = step.numbers;
  const auto refuse = [&] {
    throw Error(fmt::format("'{}' does not fit the shape {}", layout_text({step}),
                            shape_text(before.shape)));
  };
  if (step.type == LayoutStep::kReshape) {
    uint64_t elements = 1;
    for (const int64_t extent : numbers) {
      if (extent < 0 || __builtin_mul_overflow(elements, extent, &elements)) refuse();
    }
    if (elements != size()) refuse();
    return add_stage(numbers);
  }
  const auto axes = static_cast<int64_t>(before.shape.size());
  const std::set<int64_t> distinct(numbers.begin(), numbers.end());
  if (distinct.size() != numbers.size() ||
      (!distinct.empty() && (*distinct.begin() < 0 || *distinct.rbegin() >= axes)) ||
      (step.type == LayoutStep::kTranspose && numbers.size() != before.shape.size())) {
    refuse();
  }
  Stage& stage = stages_.back();
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int64_t axis = numbers[i];
    if (step.type == LayoutStep::kTranspose) {
      stage.shape[i] = before.shape[axis];
      stage.strides[i] = before.strides[axis];
    } else {
      stage.offset += (stage.shape[axis] - 1) * stage.strides[axis];
      stage.strides[axis] = -stage.strides[axis];
    }
  }
}

bool View::is_identity() const {
  return size() == whole_size_ &&
         std::all_of(stages_.begin(), stages_.end(), [](const Stage& stage) {
           int64_t expected = 1;
           for (size_t axis = stage.shape.size(); axis-- > 0; expected *= stage.shape[axis]) {
             if (stage.shape[axis] != 1 && stage.strides[axis] != expected) return false;
           }
           return true;
         });
}

uint64_t View::operator[](uint64_t index) const {
  for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
    int64_t source = stage->offset;
    for (size_t axis = stage->shape.size(); axis-- > 0; index /= stage->shape[axis]) {
      source += static_cast<int64_t>(index % stage->shape[axis]) * stage->strides[axis];
    }
    index = source;
  }
  return index;
}

std::vector<uint64_t> View::indices() const {
  std::vector<uint64_t> earlier;
  if (size() == 0) return earlier;
  for (const Stage& stage : stages_) {
    std::vector<uint64_t> found(size());
    found[0] = stage.offset;
    uint64_t filled = 1;
    for (size_t axis = stage.shape.size(); axis-- > 0; filled *= stage.shape[axis]) {
      for (uint64_t i = filled; i < filled * stage.shape[axis]; ++i) {
        found[i] = found[i - filled] + stage.strides[axis];
      }
    }
    if (!earlier.empty()) {
      for (uint64_t& index : found) index = earlier[index];
    }
    earlier = std::move(found);
  }
  return earlier;
}

Values View::gather(Values whole) const {
  if (is_identity()) return whole;
  Values piece;
  piece.reserve(size());
  for (const uint64_t index : indices()) piece.push_back(whole[index]);
  return piece;
}

void View::scatter(const Values& piece, Values& whole) const {
  if (is_identity()) {
    whole = piece;
    return;
  }
  auto value = piece.begin();
  for (const uint64_t index : indices()) whole[index] = *value++;
}

}  // namespace traindiff::compare
