#include "recorder/heap.hpp"

#include <malloc.h>

#include <cstdlib>

namespace traindiff::recorder {

void fill_new_memory([[maybe_unused]] std::optional<int> byte) {
#if defined(M_PERTURB)
  if (std::getenv("MALLOC_PERTURB_") == nullptr) ::mallopt(M_PERTURB, byte ? 0xFF ^ *byte : 0);
#endif
}

void keep_heap_between_steps() {
#if defined(M_TRIM_THRESHOLD)
  for (const char* name : {"GLIBC_TUNABLES", "MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_",
                           "MALLOC_MMAP_MAX_", "MALLOC_TOP_PAD_"}) {
    if (std::getenv(name) != nullptr) return;
  }
  // Setting either stops glibc from raising the second by itself, which it does up to 32 MiB.
  ::mallopt(M_TRIM_THRESHOLD, 512 << 20);
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
#endif
}

}  // namespace traindiff::recorder
