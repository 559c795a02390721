#pragma once

#include <sys/stat.h>

#include <memory>

#include "base/files.hpp"
#include "tensor/source.hpp"

namespace traindiff::inline tensor {

// A regular file as it was when it was opened. Reading it after it has changed throws an Error.
class File final : public Source, public std::enable_shared_from_this<File> {
 public:
  // Without a name, it cannot be opened again, and `path` is only for messages.
  File(fs::path path, FileDescriptor descriptor, const struct stat& status, bool has_name = true);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override;

  Reader open() const override;
  std::optional<FileRange> file_range() const override;

  // The first files stay open; the rest are opened again, so that thousands of shards fit.
  std::shared_ptr<const FileDescriptor> descriptor() const;
  void check_unchanged(const FileDescriptor& descriptor) const;
  [[noreturn]] void throw_changed() const;

 private:
  fs::path path_;
  std::shared_ptr<const FileDescriptor> kept_;
  ino_t inode_;
  timespec modified_;
};

// A regular file; or a pipe, which is read into memory.
SourcePtr open_source(const fs::path& path);

SourcePtr source_of_nameless(FileDescriptor file, const std::string& label);

}  // namespace traindiff::inline tensor
