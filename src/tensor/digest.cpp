#include "tensor/digest.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

static_assert(std::endian::native == std::endian::little, "digests and logs are little-endian");

namespace traindiff::inline tensor {
namespace {

auto best_chunk_hasher() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return &hash_chunks_avx512;
  if (__builtin_cpu_supports("avx2")) return &hash_chunks_avx2;
#endif
  return &hash_chunks_baseline;
}

}  // namespace

std::string Digest::hex() const {
  std::string text(32, '0');
  char* digit = text.data();
  for (const uint64_t half : {high, low}) {
    for (int shift = 60; shift >= 0; shift -= 4) *digit++ = "0123456789abcdef"[half >> shift & 15U];
  }
  return text;
}

void hash_chunks(std::span<const std::byte> bytes, uint64_t* hashes) {
  best_chunk_hasher()(bytes.data(), bytes.size(), hashes);
}

Digest digest_of_chunk_hashes(std::span<const uint64_t> hashes) {
  const XXH128_hash_t hash = XXH3_128bits(hashes.data(), hashes.size_bytes());
  return {hash.high64, hash.low64};
}

Digest digest_of_bytes(std::span<const std::byte> bytes) {
  std::vector<uint64_t> hashes(digest_chunk_count(bytes.size()));
  hash_chunks(bytes, hashes.data());
  return digest_of_chunk_hashes(hashes);
}

void PiecewiseDigest::add(std::span<const std::byte> piece) {
  while (!piece.empty()) {
    const bool is_direct = rest_.empty() && piece.size() >= kDigestChunkBytes;
    const auto taken =
        piece.first(is_direct ? piece.size() / kDigestChunkBytes * kDigestChunkBytes
                              : std::min(piece.size(), kDigestChunkBytes - rest_.size()));
    piece = piece.subspan(taken.size());
    if (!is_direct) rest_.insert(rest_.end(), taken.begin(), taken.end());
    const std::span<const std::byte> whole = is_direct ? taken : rest_;
    if (whole.size() < kDigestChunkBytes) return;
    const size_t known = hashes_.size();
    hashes_.resize(known + whole.size() / kDigestChunkBytes);
    hash_chunks(whole, &hashes_[known]);
    rest_.clear();
  }
}

Digest PiecewiseDigest::digest() const {
  std::vector<uint64_t> hashes = hashes_;
  if (!rest_.empty()) hash_chunks(rest_, &hashes.emplace_back());
  return digest_of_chunk_hashes(hashes);
}

Digest digest_of_text(std::string_view text) {
  return digest_of_bytes(std::as_bytes(std::span(text)));
}

}  // namespace traindiff::inline tensor
