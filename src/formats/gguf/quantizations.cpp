// Each function gives element i of one block; the comment above it lists the block's fields. The
// order of the multiplications is that of ggml, so that the results have the same bits.
#include "formats/gguf/quantizations.hpp"

#include <array>
#include <cmath>

#include "formats/gguf/codebooks.hpp"
#include "tensor/numbers.hpp"

namespace traindiff::formats {
namespace {

using Block = const uint8_t*;

float half(Block at) { return half_to_float(load<uint16_t>(at)); }
float real(int integer) { return static_cast<float>(integer); }

// Field i of `width` bits, where each group of `group` bytes gives its low fields first.
int field(Block bytes, int i, int width, int group) {
  const int per_byte = 8 / width;
  const int byte = bytes[i / (group * per_byte) * group + i % group];
  return byte >> (i / group % per_byte * width) & ((1 << width) - 1);
}

int nibble(Block bytes, int i, int group) { return field(bytes, i, 4, group); }
int bit(Block bytes, int i, int group = 1) { return field(bytes, i, 1, group); }

// scale, [minimum], [32 high bits], 32 nibbles or bytes
float q4_0(Block b, int i) { return half(b) * real(nibble(b + 2, i, 16) - 8); }
float q4_1(Block b, int i) { return half(b) * real(nibble(b + 4, i, 16)) + half(b + 2); }
float q5_0(Block b, int i) {
  return half(b) * real(nibble(b + 6, i, 16) + 16 * bit(b + 2, i) - 16);
}
float q5_1(Block b, int i) {
  return half(b) * real(nibble(b + 8, i, 16) + 16 * bit(b + 4, i)) + half(b + 2);
}
float q8_0(Block b, int i) { return half(b) * real(load<int8_t>(b + 2 + i)); }

// 16 scales and minimums, 256 two-bit numbers, the scale of scales, the scale of minimums
float q2_k(Block b, int i) {
  return half(b + 80) * real(b[i / 16] & 15) * real(field(b + 16, i, 2, 32)) -
         half(b + 82) * real(b[i / 16] >> 4);
}

// 256 high bits, 256 two-bit numbers, 16 six-bit scales in two parts, the scale of scales
float q3_k(Block b, int i) {
  const int scale = nibble(b + 96, i / 16, 8) + 16 * field(b + 104, i / 16, 2, 4) - 32;
  return half(b + 108) * real(scale) * real(field(b + 32, i, 2, 32) + 4 * bit(b, i, 32) - 4);
}

// the scale of scales, that of minimums, 8 six-bit scales and minimums in 12 bytes, the numbers
float scaled_k(Block b, int i, int number) {
  const int group = i / 32;
  const auto six_bits = [&](int half_index) {
    const int first = b[4 + 4 * half_index + group % 4];
    return group < 4 ? first & 63 : (b[8 + group] >> (4 * half_index) & 15) + 16 * (first >> 6);
  };
  return half(b) * real(six_bits(0)) * real(number) - half(b + 2) * real(six_bits(1));
}
float q4_k(Block b, int i) { return scaled_k(b, i, nibble(b + 16, i, 32)); }
float q5_k(Block b, int i) {
  return scaled_k(b, i, nibble(b + 48, i, 32) + 16 * bit(b + 16, i, 32));
}

// 256 nibbles, 256 high pairs of bits, 16 scales, the scale of scales
float q6_k(Block b, int i) {
  return half(b + 208) * real(load<int8_t>(b + 192 + i / 16)) *
         real(nibble(b, i, 64) + 16 * field(b + 128, i, 2, 32) - 32);
}

// a float32 scale, 256 bytes
float q8_k(Block b, int i) { return load<float>(b) * real(load<int8_t>(b + 4 + i)); }

// groups of 32, 16 and 4 bytes, each byte a fraction in base three; the scale
float tq1_0(Block b, int i) {
  constexpr std::array<int, 5> kPowers = {1, 3, 9, 27, 81};
  const int group = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int first = i < 160 ? 0 : i < 240 ? 160 : 240;
  const int fraction = b[first / 5 + (i - first) % group] * kPowers[(i - first) / group] % 256;
  return half(b + 52) * real(fraction * 3 / 256 - 1);
}

// 256 two-bit numbers, the scale
float tq2_0(Block b, int i) { return half(b + 64) * real(field(b, i, 2, 32) - 1); }

// Twice the value of a 4-bit float; ggml has no negative zero.
float doubled_fp4(int bits) {
  constexpr std::array<int, 8> kMagnitudes = {0, 1, 2, 3, 4, 6, 8, 12};
  return real(bits < 8 ? kMagnitudes[bits] : -kMagnitudes[bits - 8]);
}

// an exponent, 32 4-bit floats
float mxfp4(Block b, int i) {
  return std::ldexp(1.0F, b[0] - 128) * doubled_fp4(nibble(b + 1, i, 16));
}

// 4 scales as unsigned e4m3, 64 4-bit floats
float nvfp4(Block b, int i) {
  const int bits = b[i / 16];
  const int exponent = bits >> 3 & 15;
  const int mantissa = bits == 0x7F ? 0 : (bits & 7) + (exponent > 0 ? 8 : 0);
  return std::ldexp(real(mantissa), (exponent > 0 ? exponent : 1) - 11) *
         doubled_fp4(nibble(b + 4, i, 8));
}

constexpr std::array<int, 16> kIq4Levels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                            1,    13,   25,  38,  53,  69,  89,  113};

// the scale, 32 levels
float iq4_nl(Block b, int i) { return half(b) * real(kIq4Levels[nibble(b + 2, i, 16)]); }

// the scale of scales, 8 six-bit scales in two parts, 256 levels
float iq4_xs(Block b, int i) {
  const int scale = nibble(b + 4, i / 32, 1) + 16 * field(b + 2, i / 32, 2, 1) - 32;
  return half(b) * real(scale) * real(kIq4Levels[nibble(b + 8, i, 16)]);
}

// The remaining types pick a codebook entry for each 8 or 4 elements, and give signs apart.
float with_sign(float value, int negative) { return value * (negative != 0 ? -1.0F : 1.0F); }

// Seven signs are stored, and the eighth makes their count even.
int sign_with_parity(uint32_t signs, int i) {
  return i % 8 < 7 ? static_cast<int>(signs >> i % 8 & 1U) : __builtin_parity(signs & 127U);
}

float iq2(Block b, int scale, int entry, int i, int negative) {
  constexpr std::array<int, 3> kLevels = {8, 25, 43};
  return with_sign(half(b) * (0.5F + real(scale)) * 0.25F * real(kLevels[entry >> (i % 8 * 2) & 3]),
                   negative);
}

// the scale of scales; for each 32 elements, 4 indexes and a word of 28 signs and a scale
float iq2_xxs(Block b, int i) {
  const auto word = load<uint32_t>(b + 6 + i / 32 * 8);
  return iq2(b, static_cast<int>(word >> 28U), kIq2XxsCodebook[b[2 + i / 32 * 8 + i / 8 % 4]], i,
             sign_with_parity(word >> (i / 8 % 4 * 7), i));
}

// the scale of scales, 32 words of a 9-bit index and 7 signs, 16 scales
float iq2_xs(Block b, int i) {
  const auto word = load<uint16_t>(b + 2 + i / 8 * 2);
  return iq2(b, nibble(b + 66, i / 16, 1), kIq2XsCodebook[word & 511U], i,
             sign_with_parity(word >> 9U, i));
}

// the scale of scales, 32 indexes, 256 signs, the indexes' two high bits, 16 scales
float iq2_s(Block b, int i) {
  const int index = b[2 + i / 8] + 256 * field(b + 66, i / 8, 2, 1);
  return iq2(b, nibble(b + 74, i / 16, 1), kIq2SCodebook[index], i, bit(b + 34, i));
}

// the scale of scales, 64 indexes, 8 words of 28 signs and a scale
float iq3_xxs(Block b, int i) {
  constexpr std::array<int, 8> kLevels = {4, 12, 20, 28, 36, 44, 52, 62};
  const auto word = load<uint32_t>(b + 66 + i / 32 * 4);
  const int level = kLevels[kIq3XxsCodebook[b[2 + i / 4]] >> (i % 4 * 3) & 7];
  return with_sign(half(b) * (0.5F + static_cast<float>(word >> 28U)) * 0.5F * real(level),
                   sign_with_parity(word >> (i / 8 % 4 * 7), i));
}

// the scale of scales, 64 indexes, their high bits, 256 signs, 8 scales
float iq3_s(Block b, int i) {
  const int entry = kIq3SCodebook[b[2 + i / 4] + 256 * bit(b + 66, i / 4)];
  return with_sign(
      half(b) * real(1 + 2 * nibble(b + 106, i / 32, 1)) * real(1 + 2 * (entry >> (i % 4 * 3) & 7)),
      bit(b + 74, i));
}

float iq1(float unit, int scale, int index, int i, bool lowered) {
  const int level = (kIq1Codebook[index] >> (i % 8 * 2) & 3) - 1;
  return unit * real(1 + 2 * scale) * (real(level) + (lowered ? -0.125F : 0.125F));
}

// the scale of scales, 32 indexes, 8 words of the indexes' high bits, a scale and a shift
float iq1_s(Block b, int i) {
  const int word = load<uint16_t>(b + 34 + i / 32 * 2);
  return iq1(half(b), word >> 12 & 7, b[2 + i / 8] + 256 * (word >> (i / 8 % 4 * 3) & 7), i,
             word >> 15 != 0);
}

// 32 indexes, their high bits and shifts, 4 words of 4 scales and a quarter of the scale of scales
float iq1_m(Block b, int i) {
  const auto unit = static_cast<uint16_t>(b[49] >> 4 | (b[51] & 0xF0) | (b[53] & 0xF0) << 4 |
                                          (b[55] & 0xF0) << 8);
  const int scale = load<uint16_t>(b + 48 + i / 64 * 2) >> (i / 16 % 4 * 3) & 7;
  const int high = nibble(b + 32, i / 8, 1);
  return iq1(half_to_float(unit), scale, b[i / 8] + 256 * (high & 7), i, high >= 8);
}

template <float (*kElement)(Block, int), int kElements>
constexpr GgmlQuantization scheme(uint32_t type, size_t bytes) {
  return {type, kElements, bytes, [](Block __restrict block, float* __restrict values) {
            for (int i = 0; i < kElements; ++i) values[i] = kElement(block, i);
          }};
}

constexpr std::array kSchemes = {
    scheme<q4_0, 32>(2, 18),      scheme<q4_1, 32>(3, 20),      scheme<q5_0, 32>(6, 22),
    scheme<q5_1, 32>(7, 24),      scheme<q8_0, 32>(8, 34),      scheme<q2_k, 256>(10, 84),
    scheme<q3_k, 256>(11, 110),   scheme<q4_k, 256>(12, 144),   scheme<q5_k, 256>(13, 176),
    scheme<q6_k, 256>(14, 210),   scheme<q8_k, 256>(15, 292),   scheme<iq2_xxs, 256>(16, 66),
    scheme<iq2_xs, 256>(17, 74),  scheme<iq3_xxs, 256>(18, 98), scheme<iq1_s, 256>(19, 50),
    scheme<iq4_nl, 32>(20, 18),   scheme<iq3_s, 256>(21, 110),  scheme<iq2_s, 256>(22, 82),
    scheme<iq4_xs, 256>(23, 136), scheme<iq1_m, 256>(29, 56),   scheme<tq1_0, 256>(34, 54),
    scheme<tq2_0, 256>(35, 66),   scheme<mxfp4, 32>(39, 17),    scheme<nvfp4, 64>(40, 36),
};

}  // namespace

const GgmlQuantization* ggml_quantization(uint32_t type) {
  for (const GgmlQuantization& each : kSchemes) {
    if (each.type == type) return &each;
  }
  return nullptr;
}

}  // namespace traindiff::formats
