#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>

#include "catch.hpp"
#include "cpu_warp.hpp"
#include "cuda/batching.hpp"
#include "tensor/nan_scan.hpp"

using namespace traindiff;
using namespace traindiff::cuda;

namespace {

// On a device, a load that is misaligned or out of bounds ends the training.
struct CheckedMemory {
  uint64_t lowest;
  uint64_t end;

  template <typename T>
  T load(uint64_t address) const {
    if (address % sizeof(T) != 0) throw std::logic_error("a misaligned load");
    if (address < lowest || address + sizeof(T) > end) throw std::logic_error("a stray load");
    T value;
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
  }
};

const std::byte* noise() {
  alignas(64) static std::array<uint64_t, 1U << 17U> words;
  if (words[0] == 0) std::generate(words.begin(), words.end(), std::mt19937_64(7));
  return reinterpret_cast<const std::byte*>(words.data());
}

uint64_t noise_at(uint64_t offset) { return reinterpret_cast<uintptr_t>(noise()) + offset; }

Digest by_xxhash(const std::byte* bytes, size_t size) {
  std::vector<uint64_t> hashes;
  for (size_t at = 0; at < size; at += 16384) {
    hashes.push_back(XXH3_64bits(bytes + at, std::min<size_t>(size - at, 16384)));
  }
  const XXH128_hash_t hash = XXH3_128bits(hashes.data(), 8 * hashes.size());
  return {hash.high64, hash.low64};
}

std::vector<Scan> scans_of(const std::vector<DeviceArray>& arrays, NanTest nans = {}) {
  std::vector<Scan> scans;
  scans.reserve(arrays.size());
  for (const DeviceArray& array : arrays) scans.push_back({array, nans});
  return scans;
}

Batch& batch() {
  static const auto batch = std::make_unique<Batch>();
  return *batch;
}

std::vector<Digest> by_lanes(const std::vector<DeviceArray>& arrays, CheckedMemory memory,
                             NanTest nans = {}) {
  Batching batching(scans_of(arrays, nans));
  while (batching.fill(batch())) {
    std::vector<uint64_t> hashes(batch().chunk_count + 1, 0xDEAD);
    launch_on_cpu(blocks_for(batch().chunk_count), kThreadsPerBlock, memory, batch(),
                  hashes.data());
    if (hashes.back() != 0xDEAD) throw std::logic_error("a stray store");
    batching.take({hashes.data(), hashes.size() - 1});
  }
  batching.take({});
  return batching.digests();
}

Digest by_lanes(const DeviceArray& array) {
  const uint64_t lowest = array.address + array.strides.lowest();
  return by_lanes({array}, {lowest, lowest + array.strides.reach()}).at(0);
}

}  // namespace

TEST_CASE("the kernel's lanes give xxHash's digest for every length and alignment") {
  std::vector<size_t> sizes(2200);
  std::iota(sizes.begin(), sizes.end(), 0);
  for (size_t edge = 3072; edge <= 49152; edge += edge < 16384 ? 1024 : 16384) {
    for (const int beyond : {-64, -63, -1, 0, 1, 8, 16, 17, 64, 65, 129, 240, 241}) {
      sizes.push_back(edge + beyond);
    }
  }
  for (size_t offset = 0; offset < 16; ++offset) {
    for (const size_t size : sizes) {
      if (by_lanes({noise_at(offset), Strides(size)}) != by_xxhash(noise() + offset, size)) {
        FAIL(size << " bytes at offset " << offset);
      }
    }
  }
  SUCCEED();
}

TEST_CASE("the kernel's lanes follow any strides") {
  std::mt19937 random(11);
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  int fitted = 0;
  for (int round = 0; round < 400; ++round) {
    const int64_t element = 1 << below(5);
    std::vector<int64_t> shape(1 + below(5));
    std::vector<int64_t> strides(shape.size());
    std::vector<size_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    int64_t step = 1;
    for (const size_t axis : order) {
      shape[axis] = 1 + below(shape.size() < 3 ? 90 : shape.size() < 4 ? 14 : 4);
      strides[axis] = step * std::array{1, 1, 1, 1, -1, 0}[below(6)];
      step *= shape[axis] + below(4) / 3;
    }
    const int64_t first = (1 << 19) + (below(4) == 0 ? below(16) : 0);
    const DeviceArray array{noise_at(first), Strides(element, shape, strides.data())};

    std::vector<std::byte> expected;
    for (uint64_t number = 0; number < array.strides.size() / element; ++number) {
      int64_t place = 0;
      uint64_t rest = number;
      for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
        place += static_cast<int64_t>(rest % shape[axis]) * strides[axis];
      }
      const std::byte* source = noise() + first + place * element;
      expected.insert(expected.end(), source, source + element);
    }
    std::vector<std::byte> gathered(expected.size());
    array.strides.gather(noise() + first, gathered.data());
    std::vector<std::byte> scattered(array.strides.reach());
    std::vector<std::byte> again(expected.size());
    array.strides.scatter(expected.data(), scattered.data() - array.strides.lowest());
    array.strides.gather(scattered.data() - array.strides.lowest(), again.data());

    INFO("round " << round);
    REQUIRE((gathered == expected && again == expected));
    if (!fits_a_segment(array)) continue;
    ++fitted;
    REQUIRE(by_lanes(array).hex() == by_xxhash(expected.data(), expected.size()).hex());
  }
  CHECK(fitted > 300);
  CHECK(fitted < 400);
}

TEST_CASE("the kernel's lanes count the NaNs that the CPU does") {
  uint64_t total = 0;
  for (const DType dtype : {DType::kFloat8E4M3FN, DType::kFloat8E5M2FNUZ, DType::kFloat16,
                            DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    const uint64_t element = dtype_size(dtype);
    for (const int64_t rows : {1, 3, 7, 33, 257}) {
      const std::array<int64_t, 2> shape = {rows, 301};
      for (const std::array<int64_t, 2> strides : {std::array<int64_t, 2>{301, 1}, {1, rows}}) {
        const DeviceArray array{noise_at(element), Strides(element, shape, strides.data())};
        const uint64_t size = array.strides.size();
        const uint64_t expected = count_nans(dtype, {noise() + element, size});
        total += expected;

        CHECK(by_lanes({array}, {array.address, array.address + size}, nan_test(encoding_of(dtype)))
                  .at(0)
                  .low == expected);
      }
    }
  }
  CHECK(total > 1000);
}

TEST_CASE("bytes that come in pieces have the digest of the whole") {
  std::mt19937 random(3);
  for (int round = 0; round < 50; ++round) {
    PiecewiseDigest digest;
    size_t size = 0;
    for (int piece = 0; piece < round % 7; ++piece) {
      const size_t more = round % 2 == 0 ? random() % 50000 : 16384 * (random() % 3);
      digest.add({noise() + std::exchange(size, size + more), more});
    }
    CHECK(digest.digest() == by_xxhash(noise(), size));
  }
}

TEST_CASE("more arrays than one launch holds keep their own digests") {
  std::vector<DeviceArray> arrays;
  std::vector<Digest> expected;
  for (uint64_t i = 0; i < 2 * Batch::kMostSegments + 700; ++i) {
    const uint64_t size = i % 1000 == 1 ? 40000 : i % 37;
    arrays.push_back({noise_at(i), Strides(size)});
    expected.push_back(by_xxhash(noise() + i, size));
  }

  CHECK((by_lanes(arrays, {noise_at(0), noise_at(1U << 20U)}) == expected));
}

TEST_CASE("an array larger than one launch is cut at chunks, and its hashes are joined") {
  const std::vector<DeviceArray> arrays = {{1ULL << 40U, Strides(20000)},
                                           {2ULL << 40U, Strides((5ULL << 30U) + 3)},
                                           {3ULL << 40U, Strides(1)}};
  Batching batching(scans_of(arrays));
  int launches = 0;
  // Each chunk's address stands for its hash.
  for (; batching.fill(batch()); ++launches) {
    REQUIRE(batch().chunk_count <= Batch::kMostChunks);
    std::vector<uint64_t> hashes(batch().chunk_count);
    for (uint32_t chunk = 0; chunk < hashes.size(); ++chunk) {
      const Segment& segment = segment_with(batch(), chunk);
      hashes[chunk] =
          address_of(segment, segment.begin + (chunk - segment.first_chunk) * kDigestChunkBytes);
    }
    batching.take(hashes);
  }

  CHECK(launches == 3);
  for (size_t i = 0; i < arrays.size(); ++i) {
    std::vector<uint64_t> addresses;
    for (uint64_t at = 0; at < arrays[i].strides.size(); at += kDigestChunkBytes) {
      addresses.push_back(arrays[i].address + at);
    }
    CHECK(batching.digests().at(i).hex() == digest_of_chunk_hashes(addresses).hex());
  }
}
