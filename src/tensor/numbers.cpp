#include "tensor/numbers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace traindiff::inline tensor {
namespace {

constexpr uint64_t low_bits(int count) { return ~uint64_t{0} >> (64 - count); }

float small_number(const Encoding& encoding, uint64_t bits) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  bits &= low_bits(encoding.bits);
  const bool has_sign = encoding.family != Encoding::kNoSign;
  const uint64_t magnitude = has_sign ? bits & (low_bits(encoding.bits) >> 1U) : bits;
  const bool negative = bits != magnitude;
  if (encoding.family == Encoding::kUnsigned) return static_cast<float>(bits);
  if (encoding.family == Encoding::kSigned) {
    return static_cast<float>(bits) - (negative ? std::ldexp(1.0F, encoding.bits) : 0);
  }
  if (encoding.family == Encoding::kPowerOfTwo) {
    return bits == 0xFF ? kNan : std::ldexp(1.0F, static_cast<int>(bits) - encoding.bias);
  }
  const uint64_t highest = low_bits(encoding.bits - 1);
  const uint64_t fraction = magnitude & low_bits(encoding.mantissa_bits);
  const uint64_t exponent = magnitude >> encoding.mantissa_bits;
  if (encoding.family == Encoding::kUnsignedZero && negative && magnitude == 0) return kNan;
  if (encoding.family == Encoding::kFinite && magnitude == highest) return kNan;
  if (!has_sign && bits == 0xFF) return kNan;
  float value = 0;
  if (encoding.family == Encoding::kIeee && exponent == highest >> encoding.mantissa_bits) {
    value = fraction == 0 ? std::numeric_limits<float>::infinity() : kNan;
  } else {
    const uint64_t leading_one = exponent == 0 ? 0 : uint64_t{1} << encoding.mantissa_bits;
    value = std::ldexp(
        static_cast<float>(leading_one + fraction),
        std::max(static_cast<int>(exponent), 1) - encoding.bias - encoding.mantissa_bits);
  }
  return negative ? -value : value;
}

using ByteTable = std::array<float, 256>;

const ByteTable& byte_table(DType dtype) {
  static const std::vector<ByteTable> tables = [] {
    std::vector<ByteTable> all(static_cast<size_t>(DType::kLongDouble));
    for (size_t i = 0; i < all.size(); ++i) {
      if (dtype_size(static_cast<DType>(i)) != 1) continue;
      for (size_t bits = 0; bits < 256; ++bits) {
        all[i][bits] = small_number(encoding_of(static_cast<DType>(i)), bits);
      }
    }
    return all;
  }();
  return tables[static_cast<size_t>(dtype)];
}

template <typename Stored, typename Real, typename Convert = std::identity>
void decode_each(Bytes bytes, Real* values, Convert convert = {}) {
  for (size_t i = 0; i < bytes.size() / sizeof(Stored); ++i) {
    values[i] = static_cast<Real>(convert(load<Stored>(&bytes[i * sizeof(Stored)])));
  }
}

uint64_t load_bits(const std::byte* at, size_t size) {
  if (size == 1) return load<uint8_t>(at);
  if (size == 2) return load<uint16_t>(at);
  return size == 4 ? load<uint32_t>(at) : load<uint64_t>(at);
}

// Consecutive values have consecutive positions.
uint64_t position(const Encoding& encoding, uint64_t bits) {
  if (encoding.family == Encoding::kPowerOfTwo || encoding.family == Encoding::kNoSign) return bits;
  const uint64_t sign = uint64_t{1} << (encoding.bits - 1);
  const uint64_t magnitude = bits & (sign - 1);
  return (bits & sign) != 0 ? sign - magnitude : sign + magnitude;
}

uint64_t long_double_distance(long double a, long double b) {
  constexpr uint64_t kFar = std::numeric_limits<uint64_t>::max();
  const long double smaller = std::min(std::abs(a), std::abs(b));
  const long double steps = std::abs(a - b) / (std::nextafter(smaller, HUGE_VALL) - smaller);
  return steps < static_cast<long double>(kFar) ? static_cast<uint64_t>(steps) : kFar;
}

std::string number_text(const Encoding& encoding, long double value, const std::byte* bits) {
  if (!encoding.is_float()) return fmt::format("{:.0f}", value);
  if (encoding.family == Encoding::kLongDouble) return fmt::format("{:.21g}", value);
  // NaNs differ only in their bits.
  if (std::isnan(value)) return fmt::format("nan({:#x})", load_bits(bits, (encoding.bits + 7) / 8));
  if (encoding.bits == 64) return fmt::format("{}", static_cast<double>(value));
  return fmt::format("{}", static_cast<float>(value));
}

}  // namespace

template <typename Real>
void decode_numbers(DType dtype, Bytes bytes, Real* values) {
  switch (dtype) {
    case DType::kUInt16:
    case DType::kBits16:
      return decode_each<uint16_t>(bytes, values);
    case DType::kInt16:
      return decode_each<int16_t>(bytes, values);
    case DType::kUInt32:
      return decode_each<uint32_t>(bytes, values);
    case DType::kInt32:
      return decode_each<int32_t>(bytes, values);
    case DType::kUInt64:
      return decode_each<uint64_t>(bytes, values);
    case DType::kInt64:
      return decode_each<int64_t>(bytes, values);
    case DType::kFloat16:
    case DType::kComplex32:
      return decode_each<uint16_t>(bytes, values,
                                   [](uint16_t bits) { return half_to_float(bits); });
    case DType::kBFloat16:
    case DType::kBComplex32:
      return decode_each<uint16_t>(bytes, values,
                                   [](uint32_t bits) { return std::bit_cast<float>(bits << 16U); });
    case DType::kFloat32:
    case DType::kComplex64:
      return decode_each<float>(bytes, values);
    case DType::kFloat64:
    case DType::kComplex128:
      return decode_each<double>(bytes, values);
    case DType::kLongDouble:
      return decode_each<long double>(bytes, values);
    default:
      return decode_each<uint8_t>(
          bytes, values, [&table = byte_table(dtype)](uint8_t bits) { return table[bits]; });
  }
}

template void decode_numbers(DType, Bytes, float*);
template void decode_numbers(DType, Bytes, double*);
template void decode_numbers(DType, Bytes, long double*);

uint64_t ulp_distance(DType dtype, const std::byte* a, const std::byte* b) {
  if (dtype == DType::kLongDouble) {
    return long_double_distance(load<long double>(a), load<long double>(b));
  }
  const Encoding& encoding = encoding_of(dtype);
  const size_t size = (encoding.bits + 7) / 8;
  uint64_t distance = 0;
  for (int part = 0; part < encoding.parts; ++part, a += size, b += size) {
    const uint64_t left = position(encoding, load_bits(a, size));
    const uint64_t right = position(encoding, load_bits(b, size));
    distance = std::max(distance, left > right ? left - right : right - left);
  }
  return distance;
}

std::string element_text(DType dtype, const std::byte* element) {
  const Encoding& encoding = encoding_of(dtype);
  std::array<long double, 2> parts{};
  decode_numbers(dtype, {element, dtype_size(dtype)}, parts.data());
  if (dtype == DType::kBool && parts[0] <= 1) return parts[0] == 0 ? "false" : "true";
  std::string text = number_text(encoding, parts[0], element);
  if (encoding.parts == 1) return text;
  const std::string imaginary = number_text(encoding, parts[1], element + encoding.bits / 8);
  return fmt::format("{}{}{}j", text, imaginary.starts_with('-') ? "" : "+", imaginary);
}

}  // namespace traindiff::inline tensor
