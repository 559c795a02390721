// XXH3-64 (seed 0) of each chunk of a batch, by one warp a chunk. All of the kernel's arithmetic
// and indexing is here, so that the tests can run it on the CPU. They supply other versions of:
//
//   Memory   load<T>(address), for an address that is a multiple of sizeof(T)
//   Warp     each(f), which calls f(index, lane) for every lane; and
//            add_from(mask, i), by which a lane adds share[i] of the lane `index ^ mask` to its own
//
// XXH3 adds the 16 stripes of a 1 KiB block into eight accumulators, then scrambles those. Only the
// scrambles are serial. A lane holds two accumulators and reads 16 bytes of two stripes of a block,
// so a warp reads 512 adjacent bytes at once. Nothing outside a tensor is ever read.
#pragma once

#include "cuda/batch.hpp"

#if defined(__CUDACC__)
#define TRAINDIFF_INLINE __host__ __device__ __forceinline__
#define TRAINDIFF_OUT_OF_LINE __host__ __device__ __noinline__
#define TRAINDIFF_UNROLL _Pragma("unroll")
#define TRAINDIFF_NO_UNROLL _Pragma("unroll 1")
#else
#define TRAINDIFF_INLINE inline
#define TRAINDIFF_OUT_OF_LINE
#define TRAINDIFF_UNROLL
#define TRAINDIFF_NO_UNROLL
#endif

namespace traindiff::cuda {

inline constexpr uint32_t kStripeBytes = 64;
inline constexpr uint32_t kBlockBytes = 1024;
inline constexpr uint32_t kLongestShortInput = 240;
inline constexpr int kBlocksAtOnce = 3;  // so that many loads are in flight; it divides 15

inline constexpr uint64_t kPrime32A = 0x9E3779B1;
inline constexpr uint64_t kPrime32B = 0x85EBCA77;
inline constexpr uint64_t kPrime32C = 0xC2B2AE3D;
inline constexpr uint64_t kPrime64A = 0x9E3779B185EBCA87;
inline constexpr uint64_t kPrime64B = 0xC2B2AE3D27D4EB4F;
inline constexpr uint64_t kPrime64C = 0x165667B19E3779F9;
inline constexpr uint64_t kPrime64D = 0x85EBCA77C2B2AE63;
inline constexpr uint64_t kPrime64E = 0x27D4EB2F165667C5;

struct alignas(16) Pair {
  uint64_t even;
  uint64_t odd;
};

TRAINDIFF_INLINE Pair operator+(Pair a, Pair b) { return {a.even + b.even, a.odd + b.odd}; }
TRAINDIFF_INLINE Pair operator^(Pair a, Pair b) { return {a.even ^ b.even, a.odd ^ b.odd}; }

struct Lane {
  Pair keys[2];  // of its two stripes
  Pair scramble_key;
  Pair accumulators;
  Pair share[kBlocksAtOnce];  // what it adds to the sum over the warp
};

// The halves of the 128-bit product, xored.
TRAINDIFF_INLINE uint64_t folded_product(Pair factors) {
  const unsigned __int128 product = static_cast<unsigned __int128>(factors.even) * factors.odd;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64U);
}

TRAINDIFF_INLINE uint64_t xor_shifted(uint64_t value, unsigned bits) {
  return value ^ (value >> bits);
}

TRAINDIFF_INLINE uint64_t rotated(uint64_t value, unsigned bits) {
  return value << bits | value >> (64 - bits);
}

TRAINDIFF_INLINE uint64_t bytes_reversed(uint64_t value) {
  uint64_t reversed = 0;
  for (int i = 0; i < 8; ++i, value >>= 8U) reversed = reversed << 8U | (value & 0xFFU);
  return reversed;
}

TRAINDIFF_INLINE uint64_t avalanche(uint64_t value) {
  return xor_shifted(xor_shifted(value, 37) * 0x165667919E3779F9, 32);
}

// The eight bytes of the secret that start at any offset.
TRAINDIFF_INLINE uint64_t key_at(const Batch& batch, uint32_t offset) {
  const uint32_t shift = offset % 8 * 8;
  const uint64_t low = batch.secret[offset / 8];
  return shift == 0 ? low : low >> shift | batch.secret[offset / 8 + 1] << (64 - shift);
}

TRAINDIFF_INLINE Pair keys_at(const Batch& batch, uint32_t offset) {
  return {key_at(batch, offset), key_at(batch, offset + 8)};
}

TRAINDIFF_INLINE uint64_t address_of(const Segment& segment, uint64_t offset) {
  uint64_t index = offset >> segment.unit_shift;
  uint64_t address = segment.address + (offset - (index << segment.unit_shift));
  const int outermost = segment.axis_count - 1;
  TRAINDIFF_NO_UNROLL
  for (int i = 0; i < outermost; ++i) {
    const uint64_t outer = index / segment.axes[i].extent;
    address += (index - outer * segment.axes[i].extent) * segment.axes[i].stride;
    index = outer;
  }
  return address + index * segment.axes[outermost].stride;
}

// Up to 8 of a tensor's row-major bytes.
template <typename Memory>
TRAINDIFF_OUT_OF_LINE uint64_t read_bytes(Memory memory, const Segment& segment, uint64_t offset,
                                          uint32_t count) {
  const uint32_t unit = 1U << segment.unit_shift;
  const uint32_t step = ((offset | count) & (unit - 1)) == 0 ? unit : 1;
  uint64_t value = 0;
  TRAINDIFF_NO_UNROLL
  for (uint32_t done = 0; done < count; done += step) {
    const uint64_t address = address_of(segment, offset + done);
    const uint64_t part = step == 8   ? memory.template load<uint64_t>(address)
                          : step == 4 ? memory.template load<uint32_t>(address)
                          : step == 2 ? memory.template load<uint16_t>(address)
                                      : memory.template load<uint8_t>(address);
    value |= part << (8 * done);
  }
  return value;
}

// A chunk of any size, alignment and strides.
template <typename Memory>
struct AnyChunk {
  static constexpr int kBatchedBlocks = 1;
  Memory memory;
  const Segment& segment;
  uint64_t begin;
  uint32_t size;

  TRAINDIFF_INLINE uint64_t read(uint32_t at, uint32_t count) const {
    return read_bytes(memory, segment, begin + at, count);
  }
  TRAINDIFF_INLINE Pair pair(uint32_t at) const {
    const uint64_t address = segment.address + begin + at;
    if (segment.is_row_major && address % 16 == 0) return memory.template load<Pair>(address);
    return {read(at, 8), read(at + 8, 8)};
  }
};

// Nearly every chunk: whole, in one piece, and aligned.
template <typename Memory>
struct WholeChunk {
  static constexpr int kBatchedBlocks = kBlocksAtOnce;
  static constexpr uint32_t size = kDigestChunkBytes;
  Memory memory;
  uint64_t address;

  TRAINDIFF_INLINE Pair pair(uint32_t at) const { return memory.template load<Pair>(address + at); }
};

template <typename Chunk>
TRAINDIFF_INLINE uint64_t hash_up_to_16(const Batch& batch, const Chunk& chunk) {
  const uint32_t size = chunk.size;
  if (size <= 3) {
    const uint64_t combined = chunk.read(size - 1, 1) | size << 8U | chunk.read(0, 1) << 16U |
                              chunk.read(size / 2, 1) << 24U;
    const uint64_t keyed = combined ^ static_cast<uint32_t>(xor_shifted(key_at(batch, 0), 32));
    return xor_shifted(xor_shifted(xor_shifted(keyed, 33) * kPrime64B, 29) * kPrime64C, 32);
  }
  if (size <= 8) {
    constexpr uint64_t kMultiplier = 0x9FB21C651E98DF25;
    uint64_t value =
        (chunk.read(0, 4) << 32U | chunk.read(size - 4, 4)) ^ key_at(batch, 8) ^ key_at(batch, 16);
    value = (value ^ rotated(value, 49) ^ rotated(value, 24)) * kMultiplier;
    return xor_shifted((value ^ ((value >> 35U) + size)) * kMultiplier, 28);
  }
  const Pair keyed = {chunk.read(0, 8) ^ key_at(batch, 24) ^ key_at(batch, 32),
                      chunk.read(size - 8, 8) ^ key_at(batch, 40) ^ key_at(batch, 48)};
  return avalanche(size + bytes_reversed(keyed.even) + keyed.odd + folded_product(keyed));
}

template <typename Chunk>
TRAINDIFF_INLINE uint64_t hash_short(const Batch& batch, const Chunk& chunk) {
  const uint32_t size = chunk.size;
  if (size <= 16) return hash_up_to_16(batch, chunk);
  const auto mixed = [&](uint32_t at, uint32_t key) {
    return folded_product(chunk.pair(at) ^ keys_at(batch, key));
  };
  uint64_t sum = size * kPrime64A;
  if (size <= 128) {
    TRAINDIFF_NO_UNROLL
    for (uint32_t at = 0; 2 * at < size; at += 16) {
      sum += mixed(at, 2 * at) + mixed(size - 16 - at, 2 * at + 16);
    }
    return avalanche(sum);
  }
  TRAINDIFF_NO_UNROLL
  for (uint32_t at = 0; at + 16 <= size; at += 16) {
    sum += mixed(at, at < 128 ? at : at - 128 + 3);
    if (at + 16 == 128) sum = avalanche(sum);
  }
  return avalanche(sum + mixed(size - 16, 119));
}

// What 16 bytes of a stripe add to their two accumulators.
TRAINDIFF_INLINE Pair contribution(Pair data, Pair keys) {
  const Pair keyed = data ^ keys;
  return {data.odd + (keyed.even & 0xFFFFFFFF) * (keyed.even >> 32U),
          data.even + (keyed.odd & 0xFFFFFFFF) * (keyed.odd >> 32U)};
}

TRAINDIFF_INLINE Pair scrambled(Pair accumulators, Pair keys) {
  return {(xor_shifted(accumulators.even, 47) ^ keys.even) * kPrime32A,
          (xor_shifted(accumulators.odd, 47) ^ keys.odd) * kPrime32A};
}

// Lane `index` works on the bytes from `column_of(index)` in the stripes `index / 4` and 8 more.
TRAINDIFF_INLINE uint32_t column_of(uint32_t index) { return index % 4 * 16; }

TRAINDIFF_INLINE void start_lane(const Batch& batch, uint32_t index, Lane& lane) {
  const uint32_t column = column_of(index);
  lane.keys[0] = keys_at(batch, index / 4 * 8 + column);
  lane.keys[1] = keys_at(batch, (index / 4 + 8) * 8 + column);
  lane.scramble_key = keys_at(batch, 128 + column);
  lane.accumulators = column == 0    ? Pair{kPrime32C, kPrime64A}
                      : column == 16 ? Pair{kPrime64B, kPrime64C}
                      : column == 32 ? Pair{kPrime64D, kPrime32B}
                                     : Pair{kPrime64E, kPrime32A};
}

template <typename Warp>
TRAINDIFF_INLINE void sum_over_stripes(Warp& warp, int share) {
  TRAINDIFF_UNROLL
  for (uint32_t mask = 4; mask < kLanes; mask *= 2) warp.add_from(mask, share);
}

// The last block has at most 15 stripes of its own. The input's last 64 bytes take the 16th place.
template <typename Chunk>
TRAINDIFF_INLINE Pair share_of_last_block(const Batch& batch, const Chunk& chunk, uint32_t index,
                                          const Lane& lane) {
  const uint32_t block = (chunk.size - 1) / kBlockBytes * kBlockBytes;
  const uint32_t stripes = (chunk.size - 1 - block) / kStripeBytes;
  Pair share = {0, 0};
  if (index / 4 < stripes) share = contribution(chunk.pair(block + 16 * index), lane.keys[0]);
  const bool is_last = index / 4 + 8 == 15;
  if (is_last || index / 4 + 8 < stripes) {
    const uint32_t at =
        is_last ? chunk.size - kStripeBytes + column_of(index) : block + 512 + 16 * index;
    share = share + contribution(chunk.pair(at),
                                 is_last ? keys_at(batch, 121 + column_of(index)) : lane.keys[1]);
  }
  return share;
}

template <typename Warp, typename Chunk>
TRAINDIFF_INLINE void hash_long(Warp& warp, const Batch& batch, const Chunk& chunk,
                                uint64_t& hash) {
  warp.each([&](uint32_t index, Lane& lane) { start_lane(batch, index, lane); });
  const uint32_t blocks = (chunk.size - 1) / kBlockBytes;
  TRAINDIFF_NO_UNROLL
  for (uint32_t block = 0; block < blocks; block += Chunk::kBatchedBlocks) {
    warp.each([&](uint32_t index, Lane& lane) {
      TRAINDIFF_UNROLL
      for (int i = 0; i < Chunk::kBatchedBlocks; ++i) {
        const uint32_t at = (block + i) * kBlockBytes + 16 * index;
        lane.share[i] = contribution(chunk.pair(at), lane.keys[0]) +
                        contribution(chunk.pair(at + 512), lane.keys[1]);
      }
    });
    TRAINDIFF_UNROLL
    for (int i = 0; i < Chunk::kBatchedBlocks; ++i) {
      sum_over_stripes(warp, i);
      warp.each([&](uint32_t /*index*/, Lane& lane) {
        lane.accumulators = scrambled(lane.accumulators + lane.share[i], lane.scramble_key);
      });
    }
  }
  warp.each([&](uint32_t index, Lane& lane) {
    lane.share[0] = share_of_last_block(batch, chunk, index, lane);
  });
  sum_over_stripes(warp, 0);
  warp.each([&](uint32_t index, Lane& lane) {
    const Pair accumulators = lane.accumulators + lane.share[0];
    lane.share[0] = {folded_product(accumulators ^ keys_at(batch, 11 + column_of(index))), 0};
  });
  warp.add_from(1, 0);
  warp.add_from(2, 0);
  warp.each([&](uint32_t index, Lane& lane) {
    if (index == 0) hash = avalanche(chunk.size * kPrime64A + lane.share[0].even);
  });
}

// Only a run's first and final state are searched, so this is plain rather than fast.
template <typename Warp, typename Chunk>
TRAINDIFF_INLINE void count_chunk_nans(Warp& warp, const NanTest& test, const Chunk& chunk,
                                       uint64_t& count) {
  warp.each([&](uint32_t index, Lane& lane) {
    lane.share[0] = {0, 0};
    TRAINDIFF_NO_UNROLL
    for (uint32_t at = 8 * index; at < chunk.size; at += 8 * kLanes) {
      const uint32_t bytes = chunk.size - at < 8 ? chunk.size - at : 8;
      const uint64_t word = chunk.read(at, bytes);
      TRAINDIFF_NO_UNROLL
      for (uint32_t bit = 0; bit < 8 * bytes; bit += test.bits)
        lane.share[0].even += (((word >> bit) ^ test.flip) & test.mask) > test.limit ? 1 : 0;
    }
  });
  TRAINDIFF_UNROLL
  for (uint32_t mask = 1; mask < kLanes; mask *= 2) warp.add_from(mask, 0);
  warp.each([&](uint32_t index, Lane& lane) {
    if (index == 0) count = lane.share[0].even;
  });
}

TRAINDIFF_INLINE const Segment& segment_with(const Batch& batch, uint32_t chunk) {
  uint32_t low = 0;
  for (uint32_t high = batch.segment_count; high - low > 1;) {
    const uint32_t middle = (low + high) / 2;
    if (batch.segments[middle].first_chunk <= chunk) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return batch.segments[low];
}

// The work of the warp that has this thread. Its lanes all take the same branches, except in
// `each`.
template <typename Warp, typename Memory>
TRAINDIFF_INLINE void hash_chunk(Warp& warp, Memory memory, uint32_t block, uint32_t thread,
                                 const Batch& batch, uint64_t* hashes) {
  const uint32_t number = (block * kThreadsPerBlock + thread) / kLanes;
  if (number >= batch.chunk_count) return;
  const Segment& segment = segment_with(batch, number);
  const uint64_t begin = segment.begin + uint64_t{number - segment.first_chunk} * kDigestChunkBytes;
  const uint64_t left = segment.end - begin;
  if (left >= kDigestChunkBytes && segment.is_row_major && segment.address % 16 == 0 &&
      segment.nans.bits == 0) {
    hash_long(warp, batch, WholeChunk<Memory>{memory, segment.address + begin}, hashes[number]);
    return;
  }
  const auto size = static_cast<uint32_t>(left < kDigestChunkBytes ? left : kDigestChunkBytes);
  const AnyChunk<Memory> chunk{memory, segment, begin, size};
  if (segment.nans.bits != 0) {
    count_chunk_nans(warp, segment.nans, chunk, hashes[number]);
  } else if (size > kLongestShortInput) {
    hash_long(warp, batch, chunk, hashes[number]);
  } else {
    warp.each([&](uint32_t index, Lane& /*lane*/) {
      if (index == 0) hashes[number] = hash_short(batch, chunk);
    });
  }
}

}  // namespace traindiff::cuda
