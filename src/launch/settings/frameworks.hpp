#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "recording/recording.hpp"

namespace traindiff::launch {

// One entry of env/frameworks.yaml, which explains the fields.
struct Framework {
  std::string name;
  std::string title;
  std::string module;
  bool has_adapter = false;
  std::string seed_fix;
  std::string restore_fix;
  std::string entropy_sources;
  std::string entropy_fix;
  bool makes_weights = false;
  bool has_unbiased_variance = false;

  bool has_generator() const { return !seed_fix.empty(); }
};

const std::vector<Framework>& all_frameworks();

// Null for any other name, such as that of a script's own generator.
const Framework* find_framework(std::string_view name);

// The one whose steps were recorded; null for a native program, which does not say.
const Framework* framework_of(const Recording& run);

}  // namespace traindiff::launch
