#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "tensor/bytes.hpp"

namespace traindiff::formats {

enum class Codec : uint8_t {
  kDeflate,  // bare, as in a zip
  kZlib,     // with a zlib or gzip header
  kZstd,
  kLzma,  // xz, or the older .lzma
  kBzip2,
  kLz4,    // in frames
  kBlosc,  // version 1, with any of its compressors; it has no Decoder, since it has no stream
};

// One compressed stream, in the hands of its codec's own library.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Takes from the front of `in` and fills the front of `out`, and moves both on. True once the
  // stream has ended with the right checksum. Each is under 4 GiB.
  virtual bool step(std::string_view& in, MutableBytes& out) = 0;
};

std::unique_ptr<Decoder> make_decoder(Codec codec);

[[noreturn]] void throw_bad_compression(const std::string& detail);

}  // namespace traindiff::formats
