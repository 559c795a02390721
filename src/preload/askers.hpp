#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

// Which library or program lies behind a call.
namespace traindiff::preload {

inline constexpr size_t kMostAskers = 256;

struct Asker {
  enum class Role : uint8_t {
    kLibrary,
    kProgram,
    kPython,     // the agent deals with what Python code asks for
    kRuntime,    // of C or C++, which asks on behalf of its caller
    kMakesKeys,  // or temporary names, by its name
    kTraindiff,
  };

  size_t index = 0;
  uintptr_t begin = 0;
  uintptr_t end = 0;
  Role role = Role::kLibrary;
  std::array<char, 128> name{};  // from its package's folder on
  std::atomic<bool> is_ready;
  std::atomic<int8_t> speaks_tls;  // 0 until it is known, and then 1 or -1

  bool is_named(std::initializer_list<std::string_view> parts) const;
  // Whether a TLS stack is linked into it, as into many data libraries that read from the cloud.
  bool holds_tls();
};

// The first on the stack from `caller` outwards that is no runtime. Null if that is not known, as
// for code that was compiled at run time.
Asker* asker_behind(const void* caller);

}  // namespace traindiff::preload
