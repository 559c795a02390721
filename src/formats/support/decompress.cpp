#include "formats/support/decompress.hpp"

#define ZLIB_CONST
#include <blosc.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr size_t kStepBytes = 65536;

[[noreturn]] void throw_corrupt(const std::string& detail) {
  throw Error("its compressed data is truncated or corrupt (" + detail + ")");
}

class Decompressor {
 public:
  Decompressor(SourcePtr packed, Codec codec) : packed_(std::move(packed)) {
    constexpr int kAnyHeader = 32;
    if (codec == Codec::kZstd) {
      zstd_ = ZSTD_createDStream();
      if (zstd_ == nullptr) throw std::bad_alloc();
    } else if (inflateInit2(&zlib_, codec == Codec::kDeflate ? -MAX_WBITS
                                                             : MAX_WBITS + kAnyHeader) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() {
    if (zstd_ == nullptr) inflateEnd(&zlib_);
    ZSTD_freeDStream(zstd_);
  }

  // Returns less than `out` holds only at the end of the stream.
  size_t fill(MutableBytes out) {
    size_t filled = 0;
    while (filled < out.size() && !ended_) {
      if (input_.empty()) input_ = packed_.bytes(std::min<uint64_t>(packed_.left(), kStepBytes));
      const bool starved = input_.empty();
      const MutableBytes rest = out.subspan(filled);
      const size_t made = zstd_ != nullptr ? zstd_step(rest) : zlib_step(rest);
      if (starved && made == 0 && !ended_) throw_corrupt("it ends early");
      filled += made;
    }
    return filled;
  }

  bool has_input_left() const { return !input_.empty() || packed_.left() > 0; }

 private:
  size_t zstd_step(MutableBytes out) {
    ZSTD_inBuffer from{input_.data(), input_.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(zstd_, &to, &from);
    if (ZSTD_isError(status) != 0) throw_corrupt(ZSTD_getErrorName(status));
    input_.remove_prefix(from.pos);
    ended_ = status == 0 && input_.empty() && packed_.left() == 0;
    return to.pos;
  }

  size_t zlib_step(MutableBytes out) {
    const size_t room = std::min<size_t>(out.size(), INT32_MAX);
    zlib_.next_in = reinterpret_cast<const Bytef*>(input_.data());
    zlib_.avail_in = static_cast<uInt>(input_.size());
    zlib_.next_out = reinterpret_cast<Bytef*>(out.data());
    zlib_.avail_out = static_cast<uInt>(room);
    const int status = inflate(&zlib_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      throw_corrupt(zlib_.msg != nullptr ? zlib_.msg : zError(status));
    }
    input_.remove_prefix(input_.size() - zlib_.avail_in);
    ended_ = status == Z_STREAM_END;
    return room - zlib_.avail_out;
  }

  Cursor packed_;
  std::string_view input_;
  z_stream zlib_{};
  ZSTD_DStream* zstd_ = nullptr;
  bool ended_ = false;
};

// Blosc has no stream: a buffer is unpacked whole.
SourcePtr unpacked_blosc(SourcePtr packed, uint64_t size) {
  check_limit(size, BLOSC_MAX_BUFFERSIZE, "bytes in a chunk that is compressed with Blosc");
  return streamed(size, [packed = std::move(packed), size]() -> Stream {
    const std::string input = read_range(*packed, 0, packed->size());
    size_t declared = 0;
    if (blosc_cbuffer_validate(input.data(), input.size(), &declared) != 0 || declared != size)
      throw_corrupt("its Blosc header is wrong");
    const auto whole = std::make_shared<std::vector<std::byte>>(size);
    if (blosc_decompress_ctx(input.data(), whole->data(), size, 1) != static_cast<int>(size))
      throw_corrupt("Blosc cannot unpack it");
    return [whole, offset = size_t{0}](MutableBytes out) mutable {
      std::copy_n(whole->data() + std::exchange(offset, offset + out.size()), out.size(),
                  out.data());
    };
  });
}

}  // namespace

SourcePtr decompressed(SourcePtr packed, Codec codec, uint64_t size, uint32_t crc32) {
  if (codec == Codec::kBlosc) return unpacked_blosc(std::move(packed), size);
  // No codec here packs tighter than zstd's run-length blocks.
  constexpr uint64_t kBestRatio = 32768;
  if (size / kBestRatio > packed->size()) throw_corrupt("it is far too short for its size");
  return streamed(size, [packed = std::move(packed), codec, size, crc32]() -> Stream {
    return [stream = std::make_shared<Decompressor>(packed, codec), left = size, crc32,
            seen = uLong{0}](MutableBytes out) mutable {
      if (stream->fill(out) != out.size()) throw_corrupt("it is shorter than its header says");
      if (crc32 != 0) seen = crc32_z(seen, reinterpret_cast<const Bytef*>(out.data()), out.size());
      left -= out.size();
      if (left > 0) return;
      std::array<std::byte, 1> beyond{};
      if (stream->fill(beyond) != 0) throw_corrupt("it is longer than its header says");
      if (seen != crc32) throw_corrupt("its checksum is wrong");
    };
  });
}

bool looks_like_packed(std::string_view head) {
  return head.starts_with("\x1F\x8B\x08") ||
         (head.size() > 1 && head[0] == '\x78' &&
          std::string_view("\x01\x5E\x9C\xDA").find(head[1]) != std::string_view::npos);
}

std::string unpacked_start(std::string_view head) {
  std::string start(16, '\0');
  try {
    Decompressor stream(memory_source(std::string(head)), Codec::kZlib);
    start.resize(stream.fill(std::as_writable_bytes(std::span(start))));
    return start;
  } catch (const Error&) {
    return "";
  }
}

SourcePtr unpacked_file(const SourcePtr& packed) {
  constexpr size_t kMostBytes = size_t{2} << 30U;  // It is read in any order, so from memory.
  Decompressor stream(packed, Codec::kZlib);
  std::string bytes;
  for (size_t made = kStepBytes; made == kStepBytes;) {
    const size_t start = bytes.size();
    check_limit(start, kMostBytes, "bytes once it is unpacked");
    bytes.resize(start + kStepBytes);
    made = stream.fill(std::as_writable_bytes(std::span(bytes)).subspan(start));
    bytes.resize(start + made);
  }
  if (stream.has_input_left()) throw_corrupt("more follows its end");
  return memory_source(std::move(bytes));
}

std::string decompress_header(const SourcePtr& packed, Codec codec) {
  Decompressor stream(packed, codec);
  std::string text;
  for (size_t made = kStepBytes; made == kStepBytes;) {
    const size_t start = text.size();
    check_header_size(start);
    text.resize(start + kStepBytes);
    made = stream.fill(std::as_writable_bytes(std::span(text)).subspan(start));
    text.resize(start + made);
  }
  return text;
}

}  // namespace traindiff::formats
