#pragma once

#include <cstdint>
#include <string>

#include "formats/support/decoder.hpp"
#include "tensor/source.hpp"

namespace traindiff::formats {

// What `packed` holds, from front to back. Streams that follow each other are read as one, as the
// codecs' own tools do.
class Decompressor {
 public:
  Decompressor(SourcePtr packed, Codec codec);

  // Returns less than `out` holds only at the end.
  size_t fill(MutableBytes out);

 private:
  bool has_input();
  bool has_another_stream();

  SourcePtr packed_;
  Reader read_;
  uint64_t position_ = 0;
  Codec codec_;
  std::string buffer_;
  std::string_view input_;
  std::unique_ptr<Decoder> decoder_;  // null between streams
};

// The `size` bytes that `packed` holds, decompressed while they are read. Reading the last byte
// checks that the stream ends there, and the `crc32` unless that is 0.
SourcePtr decompressed(SourcePtr packed, Codec codec, uint64_t size, uint32_t crc32 = 0);

// For headers, whose size is not known beforehand.
std::string decompress_header(const SourcePtr& packed, Codec codec);

}  // namespace traindiff::formats
