#include "cuda/batching.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace traindiff::cuda {
namespace {

// The widest load, up to 8 bytes, that is aligned wherever it falls.
uint64_t unit_of(const DeviceArray& array) {
  uint64_t bits = 8U | array.address | array.strides.run();
  for (const Strides::Axis& axis : array.strides.axes()) bits |= static_cast<uint64_t>(axis.stride);
  return bits & -bits;
}

bool needs_an_axis_for_runs(const DeviceArray& array) {
  return array.strides.is_row_major() || array.strides.run() > unit_of(array);
}

Segment segment_of(const DeviceArray& array) {
  const uint64_t unit = unit_of(array);
  Segment segment{.address = array.address,
                  .unit_shift = static_cast<uint8_t>(std::countr_zero(unit)),
                  .is_row_major = array.strides.is_row_major()};
  if (needs_an_axis_for_runs(array)) {
    segment.axes[segment.axis_count++] = {array.strides.run() / unit, static_cast<int64_t>(unit)};
  }
  for (const Strides::Axis& axis : array.strides.axes()) {
    segment.axes[segment.axis_count++] = {axis.extent, axis.stride};
  }
  return segment;
}

}  // namespace

bool fits_a_segment(const DeviceArray& array) {
  return array.strides.axes().size() + (needs_an_axis_for_runs(array) ? 1 : 0) <=
         Segment::kMostAxes;
}

bool Batching::fill(Batch& batch) {
  static_assert(sizeof batch.secret == sizeof XXH3_kSecret);
  std::memcpy(batch.secret, XXH3_kSecret, sizeof batch.secret);
  batch.segment_count = batch.chunk_count = 0;
  while (next_ < scans_.size() && batch.segment_count < Batch::kMostSegments &&
         batch.chunk_count < Batch::kMostChunks) {
    const uint64_t size = scans_[next_].array.strides.size();
    if (size > 0) {
      const uint64_t room = (Batch::kMostChunks - batch.chunk_count) * kDigestChunkBytes;
      Segment& segment = batch.segments[batch.segment_count++] = segment_of(scans_[next_].array);
      segment.nans = scans_[next_].nans;
      segment.begin = next_offset_;
      segment.end = next_offset_ = std::min(size, next_offset_ + room);
      segment.first_chunk = batch.chunk_count;
      batch.chunk_count += digest_chunk_count(segment.end - segment.begin);
    }
    if (next_offset_ == size) {
      ++next_;
      next_offset_ = 0;
    }
  }
  return batch.chunk_count > 0;
}

void Batching::take(std::span<const uint64_t> hashes) {
  while (digests_.size() < scans_.size()) {
    const Scan& scan = scans_[digests_.size()];
    const size_t missing = digest_chunk_count(scan.array.strides.size()) - carried_.size();
    std::span<const uint64_t> own = hashes.first(std::min(missing, hashes.size()));
    hashes = hashes.subspan(own.size());
    const bool is_complete = own.size() == missing;
    if (!is_complete || !carried_.empty()) {
      carried_.insert(carried_.end(), own.begin(), own.end());
      own = carried_;
    }
    if (!is_complete) return;
    digests_.push_back(scan.nans.bits != 0 ? Digest{.low = std::reduce(own.begin(), own.end())}
                                           : digest_of_chunk_hashes(own));
    carried_.clear();
  }
}

}  // namespace traindiff::cuda
