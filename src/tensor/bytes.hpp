#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace traindiff::inline tensor {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

// Checkpoints promise no alignment, so every number is copied in and out.
template <typename T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

template <typename T>
void append_bytes(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace traindiff::inline tensor
