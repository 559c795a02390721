#pragma once

#include <array>
#include <cstdint>

// What the launcher, the agent and the library for experiments share. The names are of files in a
// recording.
namespace traindiff::preload {

// An array of HashSalt, in the order in which the processes started.
inline constexpr const char* kSaltsFile = "live/salts";

// What a Python process of the replayed run salted its hashes with.
struct HashSalt {
  uint32_t command = 0;  // the last byte of the CRC-32 of /proc/self/cmdline
  uint32_t is_taken = 0;
  std::array<char, 64> rank{};  // "RANK=1", or "="
  std::array<unsigned char, 24> bytes{};
};

// A line for each place where native code was answered: the source, a number for the place, "1" for
// the keys of a hash map, the library, and the user's line; with tabs between them.
inline constexpr const char* kAskersFile = "askers";

// Names a file of this size, which holds the user's running line as "train.py:12".
inline constexpr const char* kLineVariable = "TRAINDIFF_LINE";
inline constexpr int kLineBytes = 512;

}  // namespace traindiff::preload
