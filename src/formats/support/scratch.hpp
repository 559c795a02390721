#pragma once

#include <functional>
#include <future>
#include <string>

#include "base/files.hpp"
#include "tensor/source.hpp"

namespace traindiff::formats {

// Takes bytes that can only be made in order, so that they can be read in any. A few stay in
// memory. More go into a file without a name in $TMPDIR or /var/tmp, which is gone when the last
// source lets go of it, however the program ends.
class Scratch {
 public:
  static constexpr size_t kMostHeldBytes = size_t{1} << 20U;

  // Calls `fill` until it fills less than it is given. Throws an Error before the disk is full.
  void append(const std::function<size_t(MutableBytes)>& fill);
  void append(const Source& source);
  uint64_t size() const { return size_; }

  SourcePtr finish() &&;

 private:
  void write_held();

  std::string held_;
  std::string in_flight_;
  FileDescriptor file_;
  uint64_t size_ = 0;
  std::future<void> writing_;  // Last, so that it ends before what it uses.
};

// `source` itself if it lies in a file or in memory as it is, and otherwise a copy.
SourcePtr with_random_access(const SourcePtr& source);

}  // namespace traindiff::formats
