#include "launch/settings/limits.hpp"

#include <fmt/core.h>

#include "base/byte_size.hpp"

namespace traindiff::launch {

std::string Expansion::add_to_text(size_t text, size_t bytes) {
  if (text <= kLongestExpandedText) return add(bytes);
  return fmt::format(
      "its variables make this text longer than the limit of {}; look for one that is built from "
      "itself",
      byte_size_text(kLongestExpandedText));
}

std::string Expansion::add(size_t bytes) {
  total_ += bytes;
  if (total_ <= kMostExpandedBytes) return "";
  return fmt::format("written out in full, the file is larger than the limit of {}; split it",
                     byte_size_text(kMostExpandedBytes));
}

}  // namespace traindiff::launch
