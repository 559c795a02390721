#pragma once

#include <cstdint>
#include <string>

#include "tensor/source.hpp"

namespace traindiff::formats {

enum class Codec : uint8_t {
  kDeflate,  // bare, as in a zip
  kZlib,     // with a zlib or gzip header
  kZstd,
  kBlosc,  // version 1, with any of its compressors
};

// The `size` bytes that `packed` holds, decompressed while they are read. Reading the last byte
// checks that the stream ends there, and the `crc32` unless that is 0.
SourcePtr decompressed(SourcePtr packed, Codec codec, uint64_t size, uint32_t crc32 = 0);

// Whether a file starts as gzip's and zlib's do. Compressed joblib files are such.
bool looks_like_packed(std::string_view head);

// The first few bytes that such a file holds, from its own first bytes; or "".
std::string unpacked_start(std::string_view head);

// What such a file holds. Throws an Error unless it is one whole stream.
SourcePtr unpacked_file(const SourcePtr& packed);

// For headers, whose size is not known beforehand.
std::string decompress_header(const SourcePtr& packed, Codec codec);

}  // namespace traindiff::formats
