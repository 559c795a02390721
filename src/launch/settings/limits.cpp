#include "launch/settings/limits.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "base/byte_size.hpp"
#include "base/error.hpp"

namespace traindiff::launch {

std::string read_settings_file(const fs::path& path) {
  const FileDescriptor file = open_file(path, O_RDONLY);
  std::string bytes;
  for (std::array<char, 16384> buffer{};;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), buffer.data(), buffer.size()));
    if (count < 0) throw_system_error("read " + path.string());
    if (count == 0) return bytes;
    check_settings_size(bytes.append(buffer.data(), count).size(), path);
  }
}

void check_settings_size(size_t size, const std::string& label) {
  if (size <= kMostSettingsBytes) return;
  throw Error(fmt::format("{} is larger than the limit of {} for settings; is it the right file?",
                          label, byte_size_text(kMostSettingsBytes)));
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
