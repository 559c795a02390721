#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

// What native code is told in place of what chance would give, where the launcher has asked for it.
// `caller` is a return address. Each gives nothing, or false, where the real thing is due.
namespace traindiff::preload {

enum class Asking : uint8_t {
  kSystem,  // getrandom and its kin
  kDevice,  // a read of /dev/urandom
  kSeed,    // by a call that is not meant for keys, such as std::random_device
  kHashKeys,
};

bool answers_entropy();
bool answer_entropy(const void* caller, Asking asking, void* bytes, size_t size);

// Null in the library that is not for experiments.
[[gnu::weak, gnu::visibility("hidden")]] bool answer_getrandom(const void* caller, void* bytes,
                                                               size_t size, unsigned flags);

std::optional<int64_t> answer_time_ns(const void* caller);
std::optional<int> answer_pid(const void* caller);
bool is_made_up_pid(int pid);
bool sees_one_core(const void* caller);

}  // namespace traindiff::preload
