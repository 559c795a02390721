#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace traindiff::inline base {

namespace fs = std::filesystem;

// Owns a file descriptor.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

// Opens with open(2)'s `flags` plus O_CLOEXEC, or throws an Error that names the path.
FileDescriptor open_file(const fs::path& path, int flags);

// Writes every byte; `path` only names the file in the error.
void write_all(const FileDescriptor& file, std::string_view bytes, const fs::path& path);

// Makes the folder if need be, and lets only its owner enter it.
void make_private_folder(const fs::path& folder);

// A new folder of its owner alone, whose name starts so. `advice` is for the error.
fs::path make_unique_folder(const fs::path& start, const std::string& advice);

std::string read_file(const fs::path& path);

// Readers see the old content or the new, never a part.
void write_file_atomically(const fs::path& path, std::string_view content);

}  // namespace traindiff::inline base
