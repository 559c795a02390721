#include "compare/layouts/values.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensor/numbers.hpp"

namespace traindiff::compare {
namespace {

uint16_t to_16_bits(double value, const Encoding& encoding) {
  const unsigned sign = std::signbit(value) ? 0x8000 : 0;
  const int mantissa = encoding.mantissa_bits;
  const unsigned infinity = 0x7FFFU >> mantissa << mantissa;
  if (std::isnan(value)) return 0x7FFF;
  if (std::isinf(value)) return sign | infinity;
  const int exponent = std::max(value == 0 ? -10000 : std::ilogb(value), 1 - encoding.bias);
  // The leading one, and a carry out of the mantissa, both land in the exponent's bits.
  const double bits = std::ldexp(exponent + encoding.bias - 1, mantissa) +
                      std::nearbyint(std::ldexp(std::abs(value), mantissa - exponent));
  return sign | static_cast<unsigned>(std::min<double>(bits, infinity));
}

}  // namespace

Values read_values(const Tensor& tensor) {
  constexpr uint64_t kBlockElements = 1 << 16;
  const uint64_t elements = element_count(tensor.shape);
  const uint64_t size = dtype_size(tensor.dtype);
  const uint64_t parts = encoding_of(tensor.dtype).parts;
  Values values(elements * parts);
  std::vector<std::byte> block;
  const Reader read = tensor.values->open();
  for (uint64_t first = 0; first < elements; first += kBlockElements) {
    block.resize(std::min(kBlockElements, elements - first) * size);
    read(first * size, block);
    decode_numbers(tensor.dtype, block, &values[first * parts]);
  }
  return values;
}

bool is_encodable(DType dtype) {
  return encoding_of(dtype).family == Encoding::kIeee && encoding_of(dtype).bits >= 16;
}

std::string encoded(DType dtype, std::span<const double> values) {
  const Encoding& encoding = encoding_of(dtype);
  const size_t size = encoding.bits / 8;
  std::string bytes(values.size() * size, '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    if (size == 8) store(&bytes[i * size], values[i]);
    if (size == 4) store(&bytes[i * size], static_cast<float>(values[i]));
    if (size == 2) store(&bytes[i * size], to_16_bits(values[i], encoding));
  }
  return bytes;
}

Tensor tensor_in_memory(std::string name, DType dtype, Shape shape,
                        std::span<const double> values) {
  return {std::move(name), dtype, std::move(shape), memory_source(encoded(dtype, values))};
}

double epsilon_of(DType dtype) {
  const Encoding& encoding = encoding_of(dtype);
  return encoding.is_float() ? std::ldexp(1.0, -encoding.mantissa_bits) : 0;
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

double norm(std::span<const double> values) { return std::sqrt(dot(values, values)); }

double distance(std::span<const double> a, std::span<const double> b) {
  // Equal infinities, as in masked scores, are no distance apart.
  const auto square = [](double x, double y) { return x == y ? 0.0 : (x - y) * (x - y); };
  return std::sqrt(std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(), square));
}

bool is_constant(std::span<const double> values) {
  return std::adjacent_find(values.begin(), values.end(), std::not_equal_to()) == values.end();
}

double relative_distance(std::span<const double> a, std::span<const double> b) {
  const double apart = distance(a, b);
  return apart == 0 ? 0 : apart / norm(a);
}

Values minus(Values left, std::span<const double> right) {
  std::transform(left.begin(), left.end(), right.begin(), left.begin(), std::minus());
  return left;
}

}  // namespace traindiff::compare
