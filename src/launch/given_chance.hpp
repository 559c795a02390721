#pragma once

#include <string>
#include <vector>

#include "recording/tapes.hpp"

// The launcher's side of what the agent and the preloaded library give in place of chance.
namespace traindiff::launch {

// Values from the tapes of earlier runs.
struct GivenChance {
  std::string tape;
  std::string hash_salts;  // those of its rows that only the preloaded library can give

  void add(const Tapes& tapes, const note::Chance& line);
  void save(const fs::path& recording) const;
};

// The places where native code was answered while its source was followed. `detail` is kHashKeys
// for those of a hash map, and `at` may have a number and no file.
std::vector<note::Source> native_askers(const Recording& run);
inline constexpr const char* kHashKeys = "hash keys";

}  // namespace traindiff::launch
