#include "formats/support/decompress.hpp"

#include <blosc.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr size_t kStepBytes = 65536;

// Blosc has no stream: a buffer is unpacked whole.
SourcePtr unpacked_blosc(SourcePtr packed, uint64_t size) {
  check_limit(size, BLOSC_MAX_BUFFERSIZE, "bytes in a chunk that is compressed with Blosc");
  return streamed(size, [packed = std::move(packed), size]() -> Stream {
    const std::string input = read_range(*packed, 0, packed->size());
    size_t declared = 0;
    if (blosc_cbuffer_validate(input.data(), input.size(), &declared) != 0 || declared != size)
      throw_bad_compression("its Blosc header is wrong");
    const auto whole = std::make_shared<std::vector<std::byte>>(size);
    if (blosc_decompress_ctx(input.data(), whole->data(), size, 1) != static_cast<int>(size))
      throw_bad_compression("Blosc cannot unpack it");
    return [whole, offset = size_t{0}](MutableBytes out) mutable {
      std::copy_n(whole->data() + std::exchange(offset, offset + out.size()), out.size(),
                  out.data());
    };
  });
}

}  // namespace

Decompressor::Decompressor(SourcePtr packed, Codec codec)
    : packed_(std::move(packed)),
      read_(packed_->open()),
      codec_(codec),
      decoder_(make_decoder(codec)) {}

size_t Decompressor::fill(MutableBytes out) {
  MutableBytes rest = out;
  while (!rest.empty() && (decoder_ || has_another_stream())) {
    const bool is_starved = !has_input();
    MutableBytes room = rest.first(std::min<size_t>(rest.size(), INT32_MAX));
    const size_t offered = room.size();
    if (decoder_->step(input_, room)) decoder_.reset();
    if (is_starved && decoder_ && room.size() == offered) throw_bad_compression("it ends early");
    rest = rest.subspan(offered - room.size());
  }
  return out.size() - rest.size();
}

bool Decompressor::has_input() {
  // Small at first, since many a reader wants only the start.
  constexpr uint64_t kMostInputBytes = 1U << 19U;
  if (input_.empty() && position_ < packed_->size()) {
    buffer_.resize(std::min(packed_->size() - position_,
                            std::clamp<uint64_t>(position_, kStepBytes, kMostInputBytes)));
    read_(position_, std::as_writable_bytes(std::span(buffer_)));
    position_ += buffer_.size();
    input_ = buffer_;
  }
  return !input_.empty();
}

// Zeros may pad a stream, as when tar fills its last block.
bool Decompressor::has_another_stream() {
  while (codec_ != Codec::kDeflate && has_input()) {
    input_.remove_prefix(std::min(input_.find_first_not_of('\0'), input_.size()));
    if (input_.empty()) continue;
    decoder_ = make_decoder(codec_);
    return true;
  }
  return false;
}

SourcePtr decompressed(SourcePtr packed, Codec codec, uint64_t size, uint32_t crc32) {
  if (codec == Codec::kBlosc) return unpacked_blosc(std::move(packed), size);
  // Only bzip2 packs tighter than zstd's run-length blocks.
  const uint64_t best_ratio = codec == Codec::kBzip2 ? 2'000'000 : 32768;
  if (size / best_ratio > packed->size()) throw_bad_compression("it is far too short for its size");
  return streamed(size, [packed = std::move(packed), codec, size, crc32]() -> Stream {
    return [stream = std::make_shared<Decompressor>(packed, codec), left = size, crc32,
            seen = uLong{0}](MutableBytes out) mutable {
      if (stream->fill(out) != out.size())
        throw_bad_compression("it is shorter than its header says");
      if (crc32 != 0) seen = crc32_z(seen, reinterpret_cast<const Bytef*>(out.data()), out.size());
      left -= out.size();
      if (left > 0) return;
      std::array<std::byte, 1> beyond{};
      if (stream->fill(beyond) != 0) throw_bad_compression("it is longer than its header says");
      if (seen != crc32) throw_bad_compression("its checksum is wrong");
    };
  });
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
