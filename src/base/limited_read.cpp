#include "base/limited_read.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace traindiff::inline base {

std::optional<std::string> read_file_within(const fs::path& path, size_t most_bytes) {
  const FileDescriptor file = open_file(path, O_RDONLY);
  std::string content;
  std::array<char, 16384> buffer;
  while (content.size() <= most_bytes) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), buffer.data(), buffer.size()));
    if (count < 0) throw_system_error("read " + path.string());
    if (count == 0) return content;
    content.append(buffer.data(), static_cast<size_t>(count));
  }
  return std::nullopt;
}

}  // namespace traindiff::inline base
