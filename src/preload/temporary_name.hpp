#pragma once

#include <sys/random.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string_view>
#include <tuple>

#include "preload/ledger.hpp"

namespace traindiff::preload {

// As mkstemp does, fills in the XXXXXX before the last `suffix` letters until `make` finds the name
// free. libc would tell the name only once the file is there, and a kill could come before its
// note.
inline int with_temporary_name(char* path, int suffix, Call make) {
  constexpr std::string_view kBlank = "XXXXXX";
  constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  std::string_view stem(path);
  const bool has_suffix = suffix >= 0 && static_cast<size_t>(suffix) <= stem.size();
  if (has_suffix) stem.remove_suffix(suffix);
  if (!has_suffix || !stem.ends_with(kBlank)) {
    errno = EINVAL;
    return -1;
  }
  for (uint64_t attempt = 0; attempt < TMP_MAX; ++attempt) {
    uint64_t bits = attempt * TMP_MAX + ::getpid();  // where a sandbox forbids the next call
    std::ignore = ::getrandom(&bits, sizeof bits, GRND_NONBLOCK);
    for (size_t at = stem.size() - kBlank.size(); at < stem.size(); ++at, bits /= kLetters.size())
      path[at] = kLetters[bits % kLetters.size()];
    if (const int result = make(); result >= 0 || errno != EEXIST) return result;
  }
  return -1;
}

}  // namespace traindiff::preload
