#pragma once

#include <dlfcn.h>

#include <atomic>

// Defines this library's version of libc's `name`. Its C++ name is its own, so that it need not
// repeat the attributes of libc's declaration.
#define TRAINDIFF_HOOK(result, name, ...)                                                   \
  extern "C" [[gnu::visibility("default")]] result hook_##name(__VA_ARGS__) __asm__(#name); \
  result hook_##name(__VA_ARGS__)

// The version that the hook for `name` hides: libc's, or that of a library preloaded after this
// one.
#define TRAINDIFF_NEXT(name)                                       \
  ([] {                                                            \
    static std::atomic<void*> known;                               \
    void* next = known.load(std::memory_order_relaxed);            \
    if (next == nullptr) known = next = ::dlsym(RTLD_NEXT, #name); \
    return reinterpret_cast<decltype(&hook_##name)>(next);         \
  }())
