#pragma once

#include <cstdint>
#include <optional>

namespace traindiff::inline tensor {

// Two elements are close if |a - b| <= atol + rtol * |b|, as in NumPy, or if they are floats at
// most `ulp` apart. A NaN is close only to a NaN, and an infinity to nothing but itself.
struct Tolerance {
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<uint64_t> ulp;

  bool has_bound() const { return rtol || atol; }
  bool is_exact() const { return !has_bound() && !ulp; }
};

}  // namespace traindiff::inline tensor
