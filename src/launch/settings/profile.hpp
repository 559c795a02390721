#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "recording/manifest.hpp"

namespace traindiff::launch {

// NumPy takes seeds below 2^32, and ranks are added to this one.
inline constexpr int64_t kLargestSeed = 0xFFFFFFFF;

struct Profile {
  std::string name;
  std::optional<int64_t> seed;
  Settings settings;  // variables and switches; a catalogue's "" means "should be unset"
};

// "none", "standard", "strict", or the path of a YAML file.
Profile load_profile(const std::string& name_or_path);

}  // namespace traindiff::launch
