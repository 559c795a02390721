#include "tensor/strides.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace traindiff::inline tensor {

Strides::Strides(uint64_t element_size, std::span<const int64_t> shape, const int64_t* strides)
    : run_(std::count(shape.begin(), shape.end(), 0) > 0 ? 0 : element_size) {
  for (size_t i = shape.size(); run_ > 0 && i-- > 0;) {
    if (shape[i] == 1) continue;
    const auto stride = static_cast<int64_t>(strides != nullptr ? strides[i] * element_size : run_);
    if (axes_.empty() && stride == static_cast<int64_t>(run_)) {
      run_ *= shape[i];
    } else if (!axes_.empty() &&
               stride == axes_.back().stride * static_cast<int64_t>(axes_.back().extent)) {
      axes_.back().extent *= shape[i];
    } else {
      axes_.push_back({static_cast<uint64_t>(shape[i]), stride});
    }
  }
}

uint64_t Strides::size() const {
  uint64_t size = run_;
  for (const Axis& axis : axes_) size *= axis.extent;
  return size;
}

int64_t Strides::lowest() const {
  int64_t lowest = 0;
  for (const Axis& axis : axes_) {
    lowest += std::min<int64_t>(axis.stride, 0) * static_cast<int64_t>(axis.extent - 1);
  }
  return lowest;
}

uint64_t Strides::reach() const {
  uint64_t reach = run_;
  for (const Axis& axis : axes_) reach += std::abs(axis.stride) * (axis.extent - 1);
  return reach;
}

template <typename Visit>
void Strides::for_each_run(const Visit& visit) const {
  std::vector<uint64_t> index(axes_.size());
  int64_t place = 0;
  for (uint64_t offset = 0, end = size(); offset < end; offset += run_) {
    visit(offset, place);
    for (size_t i = 0; i < axes_.size(); ++i) {
      place += axes_[i].stride;
      if (++index[i] < axes_[i].extent) break;
      place -= axes_[i].stride * static_cast<int64_t>(std::exchange(index[i], 0));
    }
  }
}

void Strides::gather(const std::byte* first, std::byte* row_major) const {
  for_each_run([&](uint64_t offset, int64_t place) {
    std::memcpy(row_major + offset, first + place, run_);
  });
}

void Strides::scatter(const std::byte* row_major, std::byte* first) const {
  for_each_run([&](uint64_t offset, int64_t place) {
    std::memcpy(first + place, row_major + offset, run_);
  });
}

}  // namespace traindiff::inline tensor
