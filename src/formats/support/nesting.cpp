#include "formats/support/nesting.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/byte_size.hpp"
#include "base/error.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {

Nesting Nesting::within_packing(uint64_t packed_size) const {
  if (packings_ == kMostPackings) {
    throw Error(fmt::format("it is packed more than {} times over; unpack it first", packings_));
  }
  if (packings_ == 0 && values_ == 0) room_->packed += packed_size;
  Nesting inner = *this;
  ++inner.packings_;
  return inner;
}

Nesting Nesting::within_value() const {
  Nesting inner = *this;
  ++inner.values_;
  return inner;
}

void Nesting::count_unpacked(uint64_t bytes) const {
  const uint64_t most = kFreeUnpackedBytes + kMostUnpackedRatio * room_->packed;
  if ((room_->used += std::min(bytes, most + 1)) <= most) return;
  throw Error(fmt::format(
      "it unpacks to more than the limit of {} plus {} times its own size; unpack it first",
      byte_size_text(kFreeUnpackedBytes), kMostUnpackedRatio));
}

}  // namespace traindiff::formats
