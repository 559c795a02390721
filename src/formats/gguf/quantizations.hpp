#pragma once

#include <cstddef>
#include <cstdint>

namespace traindiff::formats {

// A GGML type that packs `elements` numbers into each block of `bytes`.
struct GgmlQuantization {
  uint32_t type;
  size_t elements;
  size_t bytes;
  void (*dequantize)(const uint8_t* block, float* values);
};

// Null if the type is unknown.
const GgmlQuantization* ggml_quantization(uint32_t type);

}  // namespace traindiff::formats
