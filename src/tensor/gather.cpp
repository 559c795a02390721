#include "tensor/gather.hpp"

#include <algorithm>

namespace traindiff::inline tensor {
namespace {

constexpr uint64_t kMostReadBytes = uint64_t{256} << 10U;
// Reading through a gap of this size costs about as much as another system call.
constexpr uint64_t kCheapGapBytes = 4096;

template <size_t kSize>
void copy_line(const std::byte* from, std::byte* to, const GatherAxis& axis, size_t size = kSize) {
  const GatherAxis line = axis;  // A copy, which the stores below cannot alias.
  for (uint64_t i = 0; i < line.count; ++i) {
    std::memcpy(to + i * line.to_stride, from + i * line.from_stride, kSize > 0 ? kSize : size);
  }
}

void copy_box(const std::byte* from, std::byte* to, std::span<const GatherAxis> axes, size_t run) {
  const GatherAxis& axis = axes.front();
  if (axes.size() > 1) {
    for (uint64_t i = 0; i < axis.count; ++i) {
      copy_box(from + i * axis.from_stride, to + i * axis.to_stride, axes.subspan(1), run);
    }
    return;
  }
  if (run == 1) return copy_line<1>(from, to, axis);
  if (run == 2) return copy_line<2>(from, to, axis);
  if (run == 4) return copy_line<4>(from, to, axis);
  if (run == 8) return copy_line<8>(from, to, axis);
  copy_line<0>(from, to, axis, run);
}

uint64_t span_of(std::span<const GatherAxis> axes, uint64_t run) {
  for (const GatherAxis& axis : axes) run += (axis.count - 1) * axis.from_stride;
  return run;
}

// `axes` are sorted by falling stride in the storage, and each element is `run` bytes.
void gather_sorted(const Reader& read, uint64_t offset, std::span<const GatherAxis> axes,
                   size_t run, std::byte* target, std::vector<std::byte>& scratch) {
  if (axes.empty()) return read(offset, {target, run});
  const GatherAxis& outer = axes.front();
  const uint64_t inner = span_of(axes.subspan(1), run);
  if (inner > kMostReadBytes) {
    for (uint64_t i = 0; i < outer.count; ++i) {
      gather_sorted(read, offset + i * outer.from_stride, axes.subspan(1), run,
                    target + i * outer.to_stride, scratch);
    }
    return;
  }
  // Several steps of the outer axis are collected at once, so that writes fill cache lines.
  const bool skip_gaps = outer.from_stride > inner + kCheapGapBytes;
  const uint64_t pitch = skip_gaps ? inner : outer.from_stride;
  const uint64_t batch = pitch == 0 ? outer.count : kMostReadBytes / pitch + 1;
  std::vector<GatherAxis> tile;
  for (uint64_t done = 0; done < outer.count; done += batch) {
    const uint64_t count = std::min(batch, outer.count - done);
    const uint64_t start = offset + done * outer.from_stride;
    scratch.resize((count - 1) * pitch + inner);
    if (!skip_gaps) read(start, scratch);
    for (uint64_t i = 0; skip_gaps && i < count; ++i) {
      read(start + i * outer.from_stride, {&scratch[i * inner], inner});
    }
    tile.assign(axes.begin(), axes.end());
    tile.front() = {count, pitch, outer.to_stride};
    std::sort(tile.begin(), tile.end(), [](const GatherAxis& left, const GatherAxis& right) {
      return left.to_stride > right.to_stride;
    });
    copy_box(scratch.data(), target + done * outer.to_stride, tile, run);
  }
}

}  // namespace

void gather(const Reader& read, uint64_t offset, std::vector<GatherAxis> axes, size_t element_size,
            std::byte* target, std::vector<std::byte>& scratch) {
  std::erase_if(axes, [](const GatherAxis& axis) { return axis.count == 1; });
  size_t run = element_size;
  while (!axes.empty() && axes.back().from_stride == run && axes.back().to_stride == run) {
    run *= axes.back().count;
    axes.pop_back();
  }
  std::stable_sort(axes.begin(), axes.end(), [](const GatherAxis& left, const GatherAxis& right) {
    return left.from_stride > right.from_stride;
  });
  gather_sorted(read, offset, axes, run, target, scratch);
}

}  // namespace traindiff::inline tensor
