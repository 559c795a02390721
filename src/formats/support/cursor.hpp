#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "tensor/source.hpp"

namespace traindiff::formats {

// Reads a source from front to back through a small buffer. Reading past the end throws an Error
// that says the file is truncated.
class Cursor {
 public:
  explicit Cursor(SourcePtr source, uint64_t position = 0);

  bool is_sequential() const { return source_->sequential(); }
  uint64_t position() const { return position_; }
  uint64_t left() const { return source_->size() - position_; }

  // The view is valid until the next call.
  std::string_view bytes(uint64_t size) {
    const uint64_t used = position_ - buffer_start_;
    if (used > buffer_.size() || size > buffer_.size() - used) refill(size);
    const std::string_view view(buffer_.data() + (position_ - buffer_start_), size);
    position_ += size;
    return view;
  }
  // As `bytes`, for up to `most`, but it stays where it is.
  std::string_view peek(uint64_t most) {
    const std::string_view view = bytes(std::min(most, left()));
    position_ -= view.size();
    return view;
  }
  // Up to the next newline, which is consumed.
  std::string line();
  // The next bytes as a source of their own, without reading them.
  SourcePtr take(uint64_t size);
  void skip(uint64_t size);

  template <typename T>
  T number() {
    return load<T>(bytes(sizeof(T)).data());
  }
  uint64_t big_endian(size_t size);
  uint64_t varint();

 private:
  void require(uint64_t size) const;
  void refill(uint64_t size);

  SourcePtr source_;
  Reader read_;
  uint64_t position_ = 0;
  uint64_t buffer_start_ = 0;
  std::string buffer_;
};

}  // namespace traindiff::formats
