#pragma once

#include <cstddef>
#include <string>

#include "base/limited_read.hpp"

// What a suite, a profile or an env file may ask of us. The manual's page of limits states these.
namespace traindiff::launch {

inline constexpr SizeLimit kSettingsLimit{size_t{2} << 20U, "settings"};
// Of a YAML file, with every alias and merge written out.
inline constexpr size_t kMostYamlNesting = 64;
inline constexpr size_t kMostYamlNodes = 300'000;
// All that its aliases, variables and matrices make.
inline constexpr size_t kMostExpandedBytes = size_t{32} << 20U;
// Linux passes no longer argument or variable to a program.
inline constexpr size_t kLongestExpandedText = size_t{128} << 10U;

// Counts what the expansions of one file make.
class Expansion {
 public:
  // Each returns why the file is refused, or "" within the limits.
  std::string add(size_t bytes);
  // `text` is the size of the one text that the bytes went into, with them.
  std::string add_to_text(size_t text, size_t bytes);

 private:
  size_t total_ = 0;
};

}  // namespace traindiff::launch
