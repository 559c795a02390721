#include "commands/compare/splits.hpp"

#include <algorithm>

#include "compare/layouts/layout_search.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr int64_t kMostGroups = 4;
constexpr double kSameValues = 1e-2;

Shape sorted(Shape shape) {
  std::sort(shape.begin(), shape.end());
  return shape;
}

class SplitFinder {
 public:
  SplitFinder(const FullRun& run, const FullRun& other) : run_(run.recording()), other_(other) {
    for (const Kind kind : {Kind::kParameter, Kind::kBuffer}) {
      for (Declaration& tensor : other.tensors(0, kind)) wholes_.push_back(std::move(tensor));
    }
  }

  Splits find() && {
    for (const Kind kind : {Kind::kParameter, Kind::kBuffer}) {
      for (const Declaration& tensor : run_.tensors(0, kind)) {
        run_.set_splits({});
        if (!may_be_split(tensor)) continue;
        if (std::optional<Split> split = split_of(tensor)) found_[tensor.name] = *std::move(split);
      }
    }
    return std::move(found_);
  }

 private:
  // The shards of a bias may all start as zeros.
  bool may_be_split(const Declaration& tensor) const {
    // FSDP1 leaves a rank an empty tensor where it has none of a parameter.
    for (const int rank : run_.rank_numbers()) {
      const compare::Sighting* seen = run_.sighting(rank, 0, tensor.kind, tensor.name);
      if (seen != nullptr && run_.differs_between_ranks(0, tensor.kind, tensor.name) &&
          seen->tensor.shape != tensor.shape)
        return true;
    }
    const std::optional<Declaration> namesake = other_.find(0, tensor.kind, tensor.name);
    if (namesake && namesake->shape == tensor.shape) {
      return other_.differs_between_ranks(0, tensor.kind, tensor.name) &&
             run_.differs_between_ranks(0, tensor.kind, tensor.name);
    }
    for (int64_t frame = 0; frame <= run_.steps(); ++frame) {
      if (run_.differs_between_ranks(frame, tensor.kind, tensor.name)) return true;
    }
    return false;
  }

  std::optional<Split> split_of(const Declaration& tensor) {
    if (std::optional<Split> split = like_namesake(tensor)) return split;
    std::optional<Split> by_shape;
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      for (int64_t groups = 1; groups <= kMostGroups; ++groups) {
        if (tensor.shape[axis] % groups != 0) continue;
        run_.set_splits({{tensor.name, {axis, groups}}});
        const Shape shape = run_.find(0, tensor.kind, tensor.name)->shape;
        if (has_same_values(tensor, shape)) return Split{axis, groups};
        if (!by_shape && fits(tensor, shape)) by_shape = {axis, groups_of_weight(tensor)};
      }
    }
    return by_shape;
  }

  // Where the other side splits it too, or this one keeps it flat.
  std::optional<Split> like_namesake(const Declaration& tensor) const {
    const std::optional<Declaration> namesake = other_.find(0, tensor.kind, tensor.name);
    if (!namesake || tensor.shape.empty()) return std::nullopt;
    if (tensor.shape.size() == 1 && namesake->shape.size() > 1) return Split{0, 1, namesake->shape};
    if (!other_.differs_between_ranks(other_.steps(), tensor.kind, tensor.name) ||
        namesake->shape.size() != tensor.shape.size())
      return std::nullopt;
    const auto axis =
        std::mismatch(tensor.shape.begin(), tensor.shape.end(), namesake->shape.begin());
    return Split{static_cast<size_t>(axis.first - tensor.shape.begin()) % tensor.shape.size()};
  }

  bool fits(const Declaration& tensor, const Shape& joined) const {
    if (const std::optional<Declaration> namesake = other_.find(0, tensor.kind, tensor.name))
      return namesake->shape == joined;
    return std::any_of(wholes_.begin(), wholes_.end(), [&](const Declaration& whole) {
      return sorted(whole.shape) == sorted(joined) && !run_.find(0, whole.kind, whole.name);
    });
  }

  bool has_same_values(const Declaration& tensor, const Shape& joined) const {
    if (run_.is_withheld(tensor.name)) return false;
    std::optional<compare::Values> values;
    return std::any_of(wholes_.begin(), wholes_.end(), [&](const Declaration& whole) {
      if (element_count(whole.shape) != element_count(joined) || other_.is_withheld(whole.name))
        return false;
      if (!values) values = run_.read(0, tensor.kind, tensor.name);
      if (!values || compare::is_constant(*values)) return false;
      const auto found = compare::nearest_layout(*other_.read(0, whole.kind, whole.name),
                                                 whole.shape, *values, joined);
      return found && found->distance < kSameValues && found->layout.size() < 2 &&
             sorted(whole.shape) == sorted(joined);
    });
  }

  // A constant bias is cut as the weight beside it.
  int64_t groups_of_weight(const Declaration& bias) const {
    for (const auto& [name, split] : found_) {
      if (bias.shape.size() == 1 && compare::parent_of(name) == compare::parent_of(bias.name) &&
          run_.sighting(run_.rank_numbers().front(), 0, Kind::kParameter, name) != nullptr &&
          run_.find(0, Kind::kParameter, name)->shape[split.axis] == bias.shape[0])
        return split.groups;
    }
    return 1;
  }

  FullRun run_;  // a view of its own, whose splits it tries out
  const FullRun& other_;
  std::vector<Declaration> wholes_;
  Splits found_;
};

}  // namespace

Splits find_splits(const FullRun& run, const FullRun& other) {
  return run.ranks() > 1 ? SplitFinder(run, other).find() : Splits();
}

}  // namespace traindiff::commands::parity
