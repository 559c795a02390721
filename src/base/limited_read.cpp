#include "base/limited_read.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "base/byte_size.hpp"
#include "base/error.hpp"

namespace traindiff::inline base {

void SizeLimit::check(size_t size, const std::string& label) const {
  if (size <= most_bytes) return;
  throw Error(fmt::format("{} is larger than the limit of {} for {}; is it the right file?", label,
                          byte_size_text(most_bytes), kind_of_file));
}

std::string read_file_within(const fs::path& path, const SizeLimit& limit) {
  const FileDescriptor file = open_file(path, O_RDONLY);
  std::string content;
  std::array<char, 16384> buffer;
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), buffer.data(), buffer.size()));
    if (count < 0) throw_system_error("read " + path.string());
    if (count == 0) return content;
    content.append(buffer.data(), static_cast<size_t>(count));
    limit.check(content.size(), path.native());
  }
}

}  // namespace traindiff::inline base
