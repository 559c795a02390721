#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/files.hpp"

namespace traindiff::launch {

// What shows that a file has been replaced or written to.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;

  bool operator==(const FileStamp&) const = default;
};

// Nothing unless `path` is a regular file.
std::optional<FileStamp> stamp_of(const std::string& path);

// In hex. SHA-256 is what install records hold. A launcher reads a file once, and the user's cache
// remembers large ones. Gives "" for a file that cannot be read.
std::string sha256_of_file(const std::string& path, const FileStamp& stamp);

}  // namespace traindiff::launch
