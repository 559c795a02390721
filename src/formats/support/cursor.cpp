#include "formats/support/cursor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr uint64_t kLeastRead = 512;
constexpr uint64_t kMostReadAhead = 65536;

}  // namespace

Cursor::Cursor(SourcePtr source, uint64_t position)
    : source_(std::move(source)), read_(source_->open()) {
  skip(position);
}

void Cursor::require(uint64_t size) const {
  if (size <= left()) return;
  throw Error(
      fmt::format("it is truncated, or its header is wrong: it needs {} at offset {} and "
                  "ends at {}",
                  counted(size, "byte"), grouped(position_), grouped(source_->size())));
}

void Cursor::refill(uint64_t size) {
  require(size);
  check_header_size(size);
  // What is still buffered is kept, so that a compressed source never has to go back.
  const uint64_t wanted = std::clamp<uint64_t>(2 * buffer_.size(), kLeastRead, kMostReadAhead);
  buffer_.erase(0, std::min<uint64_t>(position_ - buffer_start_, buffer_.size()));
  buffer_start_ = position_;
  const size_t kept = buffer_.size();
  buffer_.resize(std::min(left(), std::max(size, wanted)));
  read_(position_ + kept, std::as_writable_bytes(std::span(buffer_)).subspan(kept));
}

std::string Cursor::line() {
  std::string text;
  for (char next = number<char>(); next != '\n'; next = number<char>()) {
    text += next;
    check_header_size(text.size());
  }
  return text;
}

SourcePtr Cursor::take(uint64_t size) {
  skip(size);
  return slice(source_, position_ - size, size);
}

void Cursor::skip(uint64_t size) {
  require(size);
  position_ += size;
}

uint64_t Cursor::big_endian(size_t size) {
  uint64_t value = 0;
  for (const char byte : bytes(size)) value = value << 8U | static_cast<uint8_t>(byte);
  return value;
}

uint64_t Cursor::varint() {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = number<uint8_t>();
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw Error(fmt::format("it is corrupt: the number before offset {} never ends", position_));
}

}  // namespace traindiff::formats
