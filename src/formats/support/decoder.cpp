#include "formats/support/decoder.hpp"

#define ZLIB_CONST
#include <bzlib.h>
#include <fmt/core.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <bit>

#include "base/byte_size.hpp"
#include "base/error.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

[[noreturn]] void throw_window_too_large() {
  throw Error(fmt::format("unpacking it takes more than the limit of {} of memory; unpack it first",
                          byte_size_text(kMostWindowBytes)));
}

// zlib, liblzma and libbz2 name these four fields alike.
template <typename Stream, typename Run>
auto run_on(Stream& stream, std::string_view& in, MutableBytes& out, const Run& run) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(in.data()));
  stream.avail_in = static_cast<unsigned>(in.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = static_cast<unsigned>(out.size());
  const auto status = run();
  in.remove_prefix(in.size() - stream.avail_in);
  out = out.last(stream.avail_out);
  return status;
}

class ZlibDecoder final : public Decoder {
 public:
  explicit ZlibDecoder(bool has_header) {
    constexpr int kAnyHeader = 32;
    if (inflateInit2(&stream_, has_header ? MAX_WBITS + kAnyHeader : -MAX_WBITS) != Z_OK)
      throw std::bad_alloc();
  }
  ~ZlibDecoder() override { inflateEnd(&stream_); }

  bool step(std::string_view& in, MutableBytes& out) override {
    const int status = run_on(stream_, in, out, [&] { return inflate(&stream_, Z_NO_FLUSH); });
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      throw_bad_compression(stream_.msg != nullptr ? stream_.msg : zError(status));
    return status == Z_STREAM_END;
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder() {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, std::countr_zero(kMostWindowBytes));
  }

  bool step(std::string_view& in, MutableBytes& out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    const ZSTD_ErrorCode code = ZSTD_getErrorCode(status);
    if (code == ZSTD_error_frameParameter_windowTooLarge) throw_window_too_large();
    if (code == ZSTD_error_dictionary_wrong)
      throw Error("it was compressed with a zstd dictionary; unpack it first, with zstd -D");
    if (code != ZSTD_error_no_error) throw_bad_compression(ZSTD_getErrorName(status));
    in.remove_prefix(from.pos);
    out = out.subspan(to.pos);
    return status == 0;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class LzmaDecoder final : public Decoder {
 public:
  LzmaDecoder() {
    if (lzma_auto_decoder(&stream_, kMostWindowBytes, 0) != LZMA_OK) throw std::bad_alloc();
  }
  ~LzmaDecoder() override { lzma_end(&stream_); }

  bool step(std::string_view& in, MutableBytes& out) override {
    const lzma_ret status = run_on(stream_, in, out, [&] { return lzma_code(&stream_, LZMA_RUN); });
    if (status == LZMA_MEMLIMIT_ERROR) throw_window_too_large();
    if (status == LZMA_OPTIONS_ERROR)
      throw Error("it uses a filter of xz that this liblzma lacks; unpack it first");
    if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR)
      throw_bad_compression("liblzma cannot unpack it");
    return status == LZMA_STREAM_END;
  }

 private:
  lzma_stream stream_ = LZMA_STREAM_INIT;
};

class Bzip2Decoder final : public Decoder {
 public:
  Bzip2Decoder() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }

  bool step(std::string_view& in, MutableBytes& out) override {
    const int status = run_on(stream_, in, out, [&] { return BZ2_bzDecompress(&stream_); });
    if (status != BZ_OK && status != BZ_STREAM_END)
      throw_bad_compression("libbz2 cannot unpack it");
    return status == BZ_STREAM_END;
  }

 private:
  bz_stream stream_{};
};

class Lz4Decoder final : public Decoder {
 public:
  Lz4Decoder() {
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context_, LZ4F_VERSION)) != 0)
      throw std::bad_alloc();
  }
  ~Lz4Decoder() override { LZ4F_freeDecompressionContext(context_); }

  bool step(std::string_view& in, MutableBytes& out) override {
    size_t taken = in.size();
    size_t made = out.size();
    const size_t status = LZ4F_decompress(context_, out.data(), &made, in.data(), &taken, nullptr);
    if (LZ4F_isError(status) != 0) throw_bad_compression(LZ4F_getErrorName(status));
    in.remove_prefix(taken);
    out = out.subspan(made);
    return status == 0;
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(Codec codec) {
  switch (codec) {
    case Codec::kZstd:
      return std::make_unique<ZstdDecoder>();
    case Codec::kLzma:
      return std::make_unique<LzmaDecoder>();
    case Codec::kBzip2:
      return std::make_unique<Bzip2Decoder>();
    case Codec::kLz4:
      return std::make_unique<Lz4Decoder>();
    default:
      return std::make_unique<ZlibDecoder>(codec == Codec::kZlib);
  }
}

void throw_bad_compression(const std::string& detail) {
  throw Error("its compressed data is truncated or corrupt (" + detail + ")");
}

}  // namespace traindiff::formats
