#include "tensor/layout.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "tensor/gather.hpp"

namespace traindiff::inline tensor {
namespace {

std::optional<Box> intersection(const Box& left, const Box& right) {
  Box common;
  for (size_t axis = 0; axis < left.origin.size(); ++axis) {
    const int64_t begin = std::max(left.origin[axis], right.origin[axis]);
    const int64_t end =
        std::min(left.origin[axis] + left.extent[axis], right.origin[axis] + right.extent[axis]);
    if (begin >= end) return std::nullopt;
    common.origin.push_back(begin);
    common.extent.push_back(end - begin);
  }
  return common;
}

// The bytes from the first element to the end of the last. The extent is not empty.
uint64_t span_of(const Shape& extent, const Shape& strides, size_t element_size) {
  if (strides.size() != extent.size()) throw Error("its strides do not fit its shape");
  int64_t span = static_cast<int64_t>(element_size);
  for (size_t axis = 0; axis < extent.size(); ++axis) {
    int64_t reach = 0;
    if (strides[axis] < 0 || __builtin_mul_overflow(extent[axis] - 1, strides[axis], &reach) ||
        __builtin_add_overflow(span, reach, &span)) {
      throw Error("its strides reach outside its storage");
    }
  }
  return static_cast<uint64_t>(span);
}

bool is_row_major(const Shape& extent, const Shape& strides, size_t element_size) {
  const Shape plain = row_major_strides(extent, element_size);
  for (size_t axis = 0; axis < extent.size(); ++axis) {
    if (extent[axis] != 1 && strides[axis] != plain[axis]) return false;
  }
  return true;
}

class Assembly final : public Source {
 public:
  Assembly(const Shape& shape, size_t element_size, std::vector<Tile> pieces, std::string fill)
      : Source(element_count(shape) * element_size),
        shape_(shape),
        element_size_(element_size),
        pieces_(std::move(pieces)),
        fill_(std::move(fill)) {}

  Reader open() const override {
    return [this, state = State()](uint64_t offset, MutableBytes out) mutable {
      read_whole_units(offset, out, element_size_, [&](uint64_t first, MutableBytes elements) {
        read_elements(state, first, elements);
      });
    };
  }

  bool sequential() const override {
    return std::any_of(pieces_.begin(), pieces_.end(),
                       [](const Tile& piece) { return piece.storage->sequential(); });
  }

 private:
  // A piece's reader is kept until its last element is read, so that streams go on where they were.
  struct State {
    std::map<const Tile*, Reader> readers;
    std::vector<std::byte> scratch;
  };

  void read_elements(State& state, uint64_t first, MutableBytes out) const {
    for (size_t at = 0; !fill_.empty() && at < out.size(); at += element_size_) {
      std::memcpy(&out[at], fill_.data(), element_size_);
    }
    std::byte* target = out.data();
    for (const Box& box : boxes_of_range(shape_, first, out.size() / element_size_)) {
      for (const Tile& piece : pieces_) {
        if (const std::optional<Box> common = intersection(box, piece.box)) {
          copy(state, piece, *common, box, target);
        }
      }
      target += element_count(box.extent) * element_size_;
    }
  }

  void copy(State& state, const Tile& piece, const Box& common, const Box& box,
            std::byte* target) const {
    const Shape target_strides = row_major_strides(box.extent, element_size_);
    std::vector<GatherAxis> axes;
    uint64_t offset = 0;
    bool reaches_last = true;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const int64_t into_piece = common.origin[axis] - piece.box.origin[axis];
      offset += static_cast<uint64_t>(into_piece * piece.strides[axis]);
      target += (common.origin[axis] - box.origin[axis]) * target_strides[axis];
      reaches_last &= into_piece + common.extent[axis] == piece.box.extent[axis];
      axes.push_back({static_cast<uint64_t>(common.extent[axis]),
                      static_cast<uint64_t>(piece.strides[axis]),
                      static_cast<uint64_t>(target_strides[axis])});
    }
    Reader& read = state.readers[&piece];
    if (!read) read = piece.storage->open();
    gather(read, offset, std::move(axes), element_size_, target, state.scratch);
    if (reaches_last) state.readers.erase(&piece);
  }

  Shape shape_;
  size_t element_size_;
  std::vector<Tile> pieces_;
  std::string fill_;
};

void check_inside(const Box& box, const Shape& shape) {
  bool inside = box.origin.size() == shape.size() && box.extent.size() == shape.size();
  for (size_t axis = 0; inside && axis < shape.size(); ++axis) {
    inside = box.origin[axis] >= 0 && box.extent[axis] >= 0 &&
             box.origin[axis] <= shape[axis] - box.extent[axis];
  }
  if (!inside) throw Error("one of its shards lies outside its shape");
}

// Sweeps along each axis in turn. Boxes that start alike on one axis are checked on the next, so
// a grid takes n log n steps.
void check_disjoint(std::span<const Box*> boxes, size_t axis) {
  if (boxes.size() < 2) return;
  if (axis == boxes.front()->origin.size()) throw Error("its shards overlap");
  const auto begin = [axis](const Box* box) { return box->origin[axis]; };
  std::sort(boxes.begin(), boxes.end(),
            [&](const Box* left, const Box* right) { return begin(left) < begin(right); });
  std::vector<const Box*> open;
  while (!boxes.empty()) {
    const int64_t here = begin(boxes.front());
    std::erase_if(open, [&](const Box* box) { return begin(box) + box->extent[axis] <= here; });
    size_t count = 0;
    for (; count < boxes.size() && begin(boxes[count]) == here; ++count) {
      for (const Box* earlier : open) {
        if (intersection(*earlier, *boxes[count])) throw Error("its shards overlap");
      }
    }
    check_disjoint(boxes.first(count), axis + 1);
    open.insert(open.end(), boxes.begin(), boxes.begin() + static_cast<ptrdiff_t>(count));
    boxes = boxes.subspan(count);
  }
}

}  // namespace

std::vector<Box> boxes_of_range(const Shape& shape, uint64_t first, uint64_t count) {
  const Shape strides = row_major_strides(shape, 1);
  std::vector<Box> boxes;
  for (auto at = static_cast<int64_t>(first), end = at + static_cast<int64_t>(count); at < end;) {
    Box box{Shape(shape.size(), 0), shape};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      box.origin[axis] = at / strides[axis] % shape[axis];
      box.extent[axis] = 1;
      if (at % strides[axis] == 0 && end - at >= strides[axis]) {
        box.extent[axis] = std::min(shape[axis] - box.origin[axis], (end - at) / strides[axis]);
        break;
      }
    }
    at += static_cast<int64_t>(element_count(box.extent));
    boxes.push_back(std::move(box));
  }
  return boxes;
}

Shape row_major_strides(const Shape& shape, size_t element_size) {
  Shape strides = column_major_strides({shape.rbegin(), shape.rend()}, element_size);
  std::reverse(strides.begin(), strides.end());
  return strides;
}

Shape column_major_strides(const Shape& shape, size_t element_size) {
  Shape strides;
  uint64_t stride = element_size;
  for (const int64_t extent : shape) {
    strides.push_back(static_cast<int64_t>(stride));
    stride *= static_cast<uint64_t>(extent);
  }
  return strides;
}

SourcePtr strided_view(const SourcePtr& storage, uint64_t offset, const Shape& shape,
                       const Shape& strides, size_t element_size) {
  if (element_count(shape) == 0 || element_size == 0) return memory_source({});
  SourcePtr used = slice(storage, offset, span_of(shape, strides, element_size));
  if (is_row_major(shape, strides, element_size)) return used;
  std::vector<Tile> whole = {{{Shape(shape.size(), 0), shape}, buffered(std::move(used)), strides}};
  return std::make_shared<Assembly>(shape, element_size, std::move(whole), "");
}

SourcePtr assembled(const Shape& shape, size_t element_size, std::vector<Tile> pieces,
                    const std::string& fill) {
  for (const Tile& piece : pieces) check_inside(piece.box, shape);
  std::erase_if(pieces, [](const Tile& piece) { return element_count(piece.box.extent) == 0; });
  std::vector<const Box*> boxes;
  uint64_t covered = 0;
  for (Tile& piece : pieces) {
    piece.storage = slice(piece.storage, 0, span_of(piece.box.extent, piece.strides, element_size));
    boxes.push_back(&piece.box);
    covered += element_count(piece.box.extent);
  }
  check_disjoint(boxes, 0);
  const bool complete = covered == element_count(shape);
  if (!complete && fill.size() != element_size) {
    throw Error("a shard or chunk of it is missing; the checkpoint was not saved or copied whole");
  }
  if (complete && pieces.size() == 1) {
    return strided_view(pieces.front().storage, 0, shape, pieces.front().strides, element_size);
  }
  return std::make_shared<Assembly>(shape, element_size, std::move(pieces), complete ? "" : fill);
}

}  // namespace traindiff::inline tensor
