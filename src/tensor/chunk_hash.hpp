#pragma once

#include <cstddef>
#include <cstdint>

namespace traindiff::inline tensor {

inline constexpr size_t kDigestChunkBytes = 16384;

// Each writes one XXH3-64 hash for every chunk of `data`; the last chunk may be short.
void hash_chunks_baseline(const std::byte* data, size_t size, uint64_t* hashes);
#if defined(__x86_64__)
void hash_chunks_avx2(const std::byte* data, size_t size, uint64_t* hashes);
void hash_chunks_avx512(const std::byte* data, size_t size, uint64_t* hashes);
#endif

}  // namespace traindiff::inline tensor
