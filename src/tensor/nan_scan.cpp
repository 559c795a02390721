#include "tensor/nan_scan.hpp"

#include <cmath>

#include "tensor/bytes.hpp"

namespace traindiff::inline tensor {
namespace {

template <typename Word, size_t kParts>
[[gnu::always_inline]] inline uint64_t scan(Bytes bytes, const NanTest& test) {
  const auto flip = static_cast<Word>(test.flip);
  const auto mask = static_cast<Word>(test.mask);
  const auto limit = static_cast<Word>(test.limit);
  const auto is_nan = [=](const std::byte* element) {
    Word found = 0;
    for (size_t part = 0; part < kParts; ++part) {
      found |= static_cast<Word>((load<Word>(element + part * sizeof(Word)) ^ flip) & mask) > limit;
    }
    return found;
  };
  // Compilers vectorise a loop of fixed length, and its count fits the narrowest word.
  constexpr size_t kRun = sizeof(Word) == 1 ? 128 : 512;
  constexpr size_t kStride = kParts * sizeof(Word);
  const std::byte* at = bytes.data();
  size_t left = bytes.size() / kStride;
  uint64_t total = 0;
  for (; left >= kRun; left -= kRun, at += kRun * kStride) {
    Word count = 0;
    for (size_t i = 0; i < kRun; ++i) count += is_nan(at + i * kStride);
    total += count;
  }
  for (; left > 0; --left, at += kStride) total += is_nan(at);
  return total;
}

#if defined(__x86_64__)
template <typename Word>
[[gnu::target("avx2")]] uint64_t scan_with_avx2(Bytes bytes, const NanTest& test) {
  return scan<Word, 1>(bytes, test);
}
#endif

template <typename Word>
uint64_t count_words(const Encoding& encoding, Bytes bytes) {
  const NanTest test = nan_test(encoding);
  if (encoding.parts == 2) return scan<Word, 2>(bytes, test);
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return scan_with_avx2<Word>(bytes, test);
#endif
  return scan<Word, 1>(bytes, test);
}

uint64_t count_long_doubles(Bytes bytes) {
  uint64_t total = 0;
  for (size_t at = 0; at + 16 <= bytes.size(); at += 16) {
    total += std::isnan(load<long double>(&bytes[at])) ? 1 : 0;
  }
  return total;
}

}  // namespace

NanTest nan_test(const Encoding& encoding) {
  if (!encoding.is_float() || encoding.family == Encoding::kNoNan || encoding.bits > 64) return {};
  const auto bits = static_cast<uint32_t>(encoding.bits);
  const uint64_t magnitude = (uint64_t{1} << (bits - 1)) - 1;
  switch (encoding.family) {
    case Encoding::kFinite:
      return {0, magnitude, magnitude - 1, bits};
    case Encoding::kUnsignedZero:
      return {0x7F, 0xFF, 0xFE, bits};
    case Encoding::kPowerOfTwo:
    case Encoding::kNoSign:
      return {0, 0xFF, 0xFE, bits};
    default:
      return {0, magnitude, magnitude >> encoding.mantissa_bits << encoding.mantissa_bits, bits};
  }
}

uint64_t count_nans(DType dtype, std::span<const std::byte> bytes) {
  const Encoding& encoding = encoding_of(dtype);
  if (!encoding.is_float() || encoding.family == Encoding::kNoNan) return 0;
  switch (encoding.bits) {
    case 8:
      return count_words<uint8_t>(encoding, bytes);
    case 16:
      return count_words<uint16_t>(encoding, bytes);
    case 32:
      return count_words<uint32_t>(encoding, bytes);
    case 64:
      return count_words<uint64_t>(encoding, bytes);
    default:
      return count_long_doubles(bytes);
  }
}

}  // namespace traindiff::inline tensor
