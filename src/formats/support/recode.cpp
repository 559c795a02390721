#include "formats/support/recode.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"

namespace traindiff::formats {

SourcePtr from_big_endian(SourcePtr stored, DType dtype) {
  const size_t size = dtype_size(dtype) / encoding_of(dtype).parts;
  if (size == 1) return stored;
  return converted(std::move(stored), size, size, [size](Bytes in, MutableBytes out, uint64_t) {
    for (size_t i = 0; i < in.size(); ++i) out[i] = in[i ^ (size - 1)];
  });
}

SourcePtr unpacked(const SourcePtr& packed, int bits, uint64_t count) {
  if (bits >= 8) return packed;
  if (packed->size() != (count * bits + 7) / 8) {
    throw Error("its header gives it a shape and dtype that do not fit its data");
  }
  // Eight elements fill `bits` whole bytes; the last group is padded to that.
  const auto unpack = [bits](Bytes in, MutableBytes out, uint64_t) {
    for (size_t group = 0; group < out.size() / 8; ++group) {
      uint64_t word = 0;
      std::memcpy(&word, &in[group * bits], bits);
      for (size_t i = 0; i < 8; ++i, word >>= bits) {
        out[group * 8 + i] = static_cast<std::byte>(word & ((1U << bits) - 1));
      }
    }
  };
  const SourcePtr padded = concatenate({packed, memory_source(std::string(bits - 1, '\0'))});
  return slice(converted(padded, bits, 8, unpack), 0, count);
}

uint64_t packed_size(DType dtype, uint64_t count) {
  const Encoding& encoding = encoding_of(dtype);
  return (count * encoding.bits * encoding.parts + 7) / 8;
}

SourcePtr without_padding(SourcePtr stored, DType dtype) {
  if (const int bits = encoding_of(dtype).bits; bits < 8) {
    const auto mask = static_cast<std::byte>((1U << bits) - 1);
    return converted(std::move(stored), 1, 1, [mask](Bytes in, MutableBytes out, uint64_t) {
      std::transform(in.begin(), in.end(), out.begin(), [mask](std::byte b) { return b & mask; });
    });
  }
  constexpr bool kHasTenByteLongDouble = std::numeric_limits<long double>::digits == 64;
  if (dtype != DType::kLongDouble || !kHasTenByteLongDouble) return stored;
  return converted(std::move(stored), 16, 16, [](Bytes in, MutableBytes out, uint64_t) {
    for (size_t i = 0; i < in.size(); ++i) out[i] = i % 16 < 10 ? in[i] : std::byte{0};
  });
}

}  // namespace traindiff::formats
