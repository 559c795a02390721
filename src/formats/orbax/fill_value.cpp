#include "formats/orbax/fill_value.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "formats/support/builder.hpp"
#include "formats/values/value_set.hpp"
#include "tensor/numbers.hpp"

namespace traindiff::formats {
namespace {

[[noreturn]] void throw_unknown(DType dtype) {
  throw Undecodable(fmt::format(
      "it leaves out chunks, and its fill value of type {} is not supported", dtype_name(dtype)));
}

template <typename Number>
std::string low_bytes(Number number, DType dtype) {
  std::string bytes;
  append_bytes(bytes, number);
  bytes.resize(dtype_size(dtype));
  return bytes;
}

uint16_t nearest_half(double value) {
  constexpr uint16_t kInfinity = 0x7C00;
  if (std::isnan(value)) return 0x7E00;
  const double size = std::abs(value);
  uint16_t bits = 0;
  while (bits < kInfinity && half_to_float(bits) < size) ++bits;
  if (bits > 0 && size - half_to_float(bits - 1) < half_to_float(bits) - size) --bits;
  return bits | (std::signbit(value) ? 0x8000 : 0);
}

}  // namespace

std::string fill_element(const Json& fill, DType dtype) {
  if (fill.children.size() == 2 && (dtype == DType::kComplex64 || dtype == DType::kComplex128)) {
    const DType part = dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
    return fill_element(fill.children[0], part) + fill_element(fill.children[1], part);
  }
  if (!fill.children.empty()) throw_unknown(dtype);
  // Bits, a whole number past int64, a real, or "NaN" and the like.
  const std::string& text = fill.text;
  const bool is_bits = text.starts_with("0x");
  const bool is_float = encoding_of(dtype).is_float();
  if (uint64_t bits = 0; !text.empty() && (is_bits || !is_float)) {
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data() + (is_bits ? 2 : 0), end, bits, is_bits ? 16 : 10).ptr == end)
      return low_bytes(bits, dtype);
  }
  const std::optional<double> value = text.empty() ? fill.number : number_in(text);
  if (!value) throw_unknown(dtype);
  if (*value == 0 && !std::signbit(*value)) return low_bytes(0, dtype);
  if (dtype == DType::kFloat64) return low_bytes(*value, dtype);
  if (dtype == DType::kFloat32) return low_bytes(static_cast<float>(*value), dtype);
  if (dtype == DType::kFloat16) return low_bytes(nearest_half(*value), dtype);
  if (is_float || !text.empty() || encoding_of(dtype).bits % 8 != 0) throw_unknown(dtype);
  return low_bytes(fill.number, dtype);
}

}  // namespace traindiff::formats
