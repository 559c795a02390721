#include "formats/support/limits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace traindiff::formats {

void check_limit(uint64_t amount, uint64_t limit, std::string_view unit) {
  if (amount <= limit) return;
  throw Error(fmt::format("it claims {} {}, past the limit of {}; it is probably corrupt",
                          grouped(amount), unit, grouped(limit)));
}

void check_header_size(uint64_t bytes) { check_limit(bytes, kMostHeaderBytes, "bytes of header"); }

void check_nesting(size_t depth) { check_limit(depth, kMostNesting, "levels of nesting"); }

uint64_t checked_element_count(const Shape& shape) {
  check_limit(shape.size(), kMostAxes, "axes in a shape");
  // Empty axes count as one here, so that the strides of an empty array cannot overflow either.
  uint64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) throw Error(fmt::format("its shape has the negative size {}", extent));
    if (__builtin_mul_overflow(count, std::max<uint64_t>(extent, 1), &count)) count = UINT64_MAX;
  }
  check_limit(count, kMostElements, "elements in one tensor");
  return element_count(shape);
}

uint64_t checked_product(uint64_t left, uint64_t right) {
  uint64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product) || product > INT64_MAX) {
    throw Error("a size in its header overflows; it is corrupt");
  }
  return product;
}

}  // namespace traindiff::formats
