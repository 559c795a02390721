// A library for one experiment. Rust's hash maps seed themselves with the address of a tiny block,
// which moves with all that the process has allocated before, even without address randomisation.
// So the first tiny block that each place in the code asks for gets an address of that place's own.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "preload/hook.hpp"

namespace {

constexpr size_t kTiny = 16;
constexpr unsigned kSlotBits = 16;

struct alignas(kTiny) Slot {
  std::array<char, kTiny> bytes;
};
std::array<Slot, 1U << kSlotBits> slots;
std::array<std::atomic<bool>, slots.size()> is_taken;

bool is_slot(const void* block) {
  return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(slots.data()) <
         sizeof slots;
}

}  // namespace

TRAINDIFF_HOOK(void*, malloc, size_t size) {
  const auto place = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const size_t number = place * 0x9E3779B97F4A7C15 >> (64 - kSlotBits);
  if (size <= kTiny && !is_taken[number].exchange(true)) return &slots[number];
  return TRAINDIFF_NEXT(malloc)(size);
}

TRAINDIFF_HOOK(void, free, void* block) {
  if (block != nullptr && !is_slot(block)) TRAINDIFF_NEXT(free)(block);
}

TRAINDIFF_HOOK(void*, realloc, void* block, size_t size) {
  if (!is_slot(block)) return TRAINDIFF_NEXT(realloc)(block, size);
  void* moved = TRAINDIFF_NEXT(malloc)(size);
  if (moved != nullptr) std::memcpy(moved, block, std::min(size, kTiny));
  return moved;
}

TRAINDIFF_HOOK(size_t, malloc_usable_size, void* block) {
  return is_slot(block) ? kTiny : TRAINDIFF_NEXT(malloc_usable_size)(block);
}

namespace {

// dlsym frees its last error's text, so `free` must be known before there is one.
[[gnu::constructor]] void find_free() { hook_free(hook_malloc(2 * kTiny)); }

}  // namespace
