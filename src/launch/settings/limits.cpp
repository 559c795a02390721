#include "launch/settings/limits.hpp"

#include <fmt/core.h>

#include "base/byte_size.hpp"
#include "base/error.hpp"
#include "base/limited_read.hpp"

namespace traindiff::launch {
namespace {

[[noreturn]] void refuse_size_of(const std::string& label) {
  throw Error(fmt::format("{} is larger than the limit of {} for settings; is it the right file?",
                          label, byte_size_text(kMostSettingsBytes)));
}

}  // namespace

std::string read_settings_file(const fs::path& path) {
  std::optional<std::string> bytes = read_file_within(path, kMostSettingsBytes);
  if (!bytes) refuse_size_of(path);
  return std::move(*bytes);
}

void check_settings_size(size_t size, const std::string& label) {
  if (size > kMostSettingsBytes) refuse_size_of(label);
}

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
