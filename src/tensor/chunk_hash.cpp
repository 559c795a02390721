// Compiled once for each instruction set. It must call no inline function of the standard
// library: the linker could keep the AVX-512 copy for the whole program.
#include "tensor/chunk_hash.hpp"

#define XXH_INLINE_ALL
#define XXH_PREFETCH_DIST 2048
#include <xxhash.h>

namespace traindiff::inline tensor {
namespace {

// The CPU's own prefetcher stops at the end of each page, and takes a few lines to start again.
void prefetch_page_starts(const std::byte* chunk) {
  for (size_t page = 0; page < kDigestChunkBytes; page += 4096) {
    for (size_t line = 0; line < 512; line += 64) __builtin_prefetch(chunk + page + line, 0, 2);
  }
}

}  // namespace

void TRAINDIFF_VARIANT(const std::byte* data, size_t size, uint64_t* hashes) {
  for (; size >= kDigestChunkBytes; size -= kDigestChunkBytes, data += kDigestChunkBytes) {
    if (size >= 2 * kDigestChunkBytes) prefetch_page_starts(data + kDigestChunkBytes);
    *hashes++ = XXH3_64bits(data, kDigestChunkBytes);
  }
  if (size > 0) *hashes = XXH3_64bits(data, size);
}

}  // namespace traindiff::inline tensor
