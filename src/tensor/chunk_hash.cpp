// Compiled once for each instruction set. It must call no inline function of the standard
// library: the linker could keep the AVX-512 copy for the whole program.
#include "tensor/chunk_hash.hpp"

namespace {

// The CPU's own prefetcher follows one page at a time. Asking for lines of four pages in turn keeps
// more reads under way: so each line of one window stands for a line of the next, in that order.
void prefetch_for(const void* stripe) {
  constexpr uintptr_t kLine = 64;
  constexpr uintptr_t kPage = 4096;
  constexpr uintptr_t kPages = 4;
  const auto address = reinterpret_cast<uintptr_t>(stripe);
  const uintptr_t offset = address % (kPages * kPage);
  const uintptr_t line = offset / kLine;
  const uintptr_t next = address - offset + kPages * kPage;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<void*>(next + line % kPages * kPage + line / kPages * kLine),
                     0, 2);
}

}  // namespace

// xxHash prefetches once for each stripe, and has no other hook for it.
#define __builtin_prefetch(stripe, ...) prefetch_for(stripe)  // NOLINT
#define XXH_INLINE_ALL
#define XXH_PREFETCH_DIST 0
#include <xxhash.h>

namespace traindiff::inline tensor {

void TRAINDIFF_VARIANT(const std::byte* data, size_t size, uint64_t* hashes) {
  for (; size >= kDigestChunkBytes; size -= kDigestChunkBytes, data += kDigestChunkBytes)
    *hashes++ = XXH3_64bits(data, kDigestChunkBytes);
  if (size > 0) *hashes = XXH3_64bits(data, size);
}

}  // namespace traindiff::inline tensor
