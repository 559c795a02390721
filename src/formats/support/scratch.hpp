#pragma once

#include <string>

#include "base/files.hpp"
#include "tensor/source.hpp"

namespace traindiff::formats {

// Takes bytes that can only be made in order, so that they can be read in any. A few stay in
// memory. More go into a file without a name in $TMPDIR or /var/tmp, which is gone when the last
// source lets go of it, however the program ends.
class Scratch {
 public:
  // The most that stays in memory, and a good size for one call of `append`.
  static constexpr size_t kBufferBytes = size_t{1} << 20U;

  // Throws an Error before it would fill the disk.
  void append(std::string_view bytes);
  void append(const Source& source);
  uint64_t size() const { return size_; }

  SourcePtr finish() &&;

 private:
  void write(std::string_view bytes);

  std::string held_;
  FileDescriptor file_;
  uint64_t size_ = 0;
};

// `source` itself if it lies in a file or in memory as it is, and otherwise a copy.
SourcePtr with_random_access(const SourcePtr& source);

}  // namespace traindiff::formats
