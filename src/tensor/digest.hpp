#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/chunk_hash.hpp"

namespace traindiff::inline tensor {

// XXH3-128 over the little-endian XXH3-64 hashes of the 16 KiB chunks of a tensor's row-major
// bytes. Chunks let threads and devices share the work and still agree.
struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  std::string hex() const;
  auto operator<=>(const Digest&) const = default;
};

constexpr size_t digest_chunk_count(uint64_t bytes) {
  return (bytes + kDigestChunkBytes - 1) / kDigestChunkBytes;
}

// Writes digest_chunk_count(bytes.size()) hashes, with the best instructions of this CPU.
void hash_chunks(std::span<const std::byte> bytes, uint64_t* hashes);

Digest digest_of_chunk_hashes(std::span<const uint64_t> hashes);
Digest digest_of_bytes(std::span<const std::byte> bytes);
Digest digest_of_text(std::string_view text);

// The digest of bytes that come in pieces of any size.
class PiecewiseDigest {
 public:
  void add(std::span<const std::byte> piece);
  Digest digest() const;

 private:
  std::vector<uint64_t> hashes_;
  std::vector<std::byte> rest_;  // less than a chunk
};

}  // namespace traindiff::inline tensor
