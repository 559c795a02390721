#pragma once

#include <atomic>
#include <memory>

#include "tensor/file.hpp"

namespace traindiff::inline tensor {

// A range of a file, mapped for the calling thread. If the file shrinks meanwhile, the lost pages
// read as zeros instead of raising SIGBUS, and verify() throws. A thread destroys its mappings in
// the reverse order of their making.
class Mapping {
 public:
  Mapping(const FileRange& range, size_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  // False where the file system cannot map files.
  explicit operator bool() const { return pages_ != nullptr; }
  Bytes bytes() const { return {pages_ + lead_, size_}; }

  // Throws an Error unless everything read so far was the file's content.
  void verify() const;

 private:
  friend struct BusErrorHandler;

  std::shared_ptr<const File> file_;
  std::shared_ptr<const FileDescriptor> descriptor_;
  size_t lead_;
  size_t size_;
  size_t length_;
  std::byte* pages_ = nullptr;
  Mapping* previous_;
  std::atomic<bool> faulted_ = false;
};

}  // namespace traindiff::inline tensor
