#include "tensor/tally.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/numbers.hpp"

namespace traindiff::inline tensor {
namespace {

constexpr size_t kBatch = 256;

// NaN outranks every number.
bool exceeds(double left, double right) { return !std::isnan(right) && !(left <= right); }

bool needs_long_double(DType dtype) {
  return dtype == DType::kInt64 || dtype == DType::kUInt64 || dtype == DType::kLongDouble;
}

template <typename Real>
class PlainTally {
 public:
  PlainTally(const Elements& elements, const Tolerance& tolerance)
      : elements_(elements),
        tolerance_(tolerance),
        size_a_(dtype_size(elements.dtype_a)),
        size_b_(dtype_size(elements.dtype_b)),
        complex_a_(encoding_of(elements.dtype_a).parts == 2),
        complex_b_(encoding_of(elements.dtype_b).parts == 2),
        same_dtype_(elements.dtype_a == elements.dtype_b),
        has_ulp_(same_dtype_ && encoding_of(elements.dtype_a).is_float()) {}

  Tally run() && {
    std::array<Real, 2 * kBatch> a;
    std::array<Real, 2 * kBatch> b;
    for (size_t start = 0; start < elements_.count; start += kBatch) {
      const Elements batch = elements_.part(start, std::min(kBatch, elements_.count - start));
      if (same_dtype_ && std::memcmp(batch.a, batch.b, batch.count * size_a_) == 0) continue;
      decode_numbers(batch.dtype_a, {batch.a, batch.count * size_a_}, a.data());
      decode_numbers(batch.dtype_b, {batch.b, batch.count * size_b_}, b.data());
      for (size_t i = 0; i < batch.count; ++i) {
        const Value x = complex_a_ ? Value{a[2 * i], a[2 * i + 1]} : Value{a[i], 0};
        const Value y = complex_b_ ? Value{b[2 * i], b[2 * i + 1]} : Value{b[i], 0};
        if (differ(start + i, x, y)) add(start + i, x, y);
      }
    }
    return std::move(tally_);
  }

 private:
  struct Value {
    Real real;
    Real imaginary;
  };

  static bool both_nan(Real x, Real y) { return std::isnan(x) && std::isnan(y); }
  static bool same(Real x, Real y) {
    return (x == y && std::signbit(x) == std::signbit(y)) || both_nan(x, y);
  }
  static Real modulus(Real real, Real imaginary) {
    return imaginary == 0 ? std::abs(real) : std::hypot(real, imaginary);
  }
  // An infinity that both sides share, in one part of a complex element, adds nothing.
  static Real gap(Real x, Real y) { return x == y ? 0 : x - y; }

  bool differ(size_t i, Value x, Value y) const {
    if (!same(x.real, y.real) || !same(x.imaginary, y.imaginary)) return true;
    return same_dtype_ &&
           std::memcmp(elements_.a + i * size_a_, elements_.b + i * size_b_, size_a_) != 0;
  }

  ElementMismatch mismatch(size_t i) const {
    ElementMismatch result{elements_.first_index + i};
    std::memcpy(result.a.data(), elements_.a + i * size_a_, size_a_);
    std::memcpy(result.b.data(), elements_.b + i * size_b_, size_b_);
    return result;
  }

  bool is_close(Value x, Value y, Real distance, uint64_t ulp) const {
    if (tolerance_.is_exact()) return false;
    if (std::isnan(distance)) return same(x.real, y.real) && same(x.imaginary, y.imaginary);
    if (std::isinf(distance)) return false;
    if (has_ulp_ && tolerance_.ulp && ulp <= *tolerance_.ulp) return true;
    const Real scale = modulus(y.real, y.imaginary);
    return tolerance_.has_bound() &&
           distance <= tolerance_.atol.value_or(0) +
                           (std::isinf(scale) ? 0 : tolerance_.rtol.value_or(0) * scale);
  }

  void add(size_t i, Value x, Value y) {
    const Real distance = modulus(gap(x.real, y.real), gap(x.imaginary, y.imaginary));
    const auto absolute = static_cast<double>(distance);
    const Real larger = std::max(modulus(x.real, x.imaginary), modulus(y.real, y.imaginary));
    const double relative = distance == 0 || !std::isfinite(distance)
                                ? absolute
                                : static_cast<double>(distance / larger);
    const uint64_t ulp = has_ulp_ ? ulp_distance(elements_.dtype_a, elements_.a + i * size_a_,
                                                 elements_.b + i * size_b_)
                                  : 0;
    if (tally_.mismatched++ == 0 || exceeds(absolute, tally_.max_abs)) {
      tally_.max_abs = absolute;
      tally_.worst = mismatch(i);
    }
    if (exceeds(relative, tally_.max_rel)) tally_.max_rel = relative;
    tally_.max_ulp = std::max(tally_.max_ulp, ulp);
    tally_.all_close = tally_.all_close && is_close(x, y, distance, ulp);
    if (tally_.samples.size() == Tally::kMostSamples) return;
    tally_.samples.reserve(Tally::kMostSamples);
    tally_.samples.push_back(mismatch(i));
  }

  const Elements& elements_;
  const Tolerance& tolerance_;
  size_t size_a_;
  size_t size_b_;
  bool complex_a_;
  bool complex_b_;
  bool same_dtype_;
  bool has_ulp_;
  Tally tally_;
};

}  // namespace

Elements Elements::part(size_t start, size_t size) const {
  return {dtype_a,
          dtype_b,
          a + start * dtype_size(dtype_a),
          b + start * dtype_size(dtype_b),
          size,
          first_index + start};
}

void Tally::merge(const Tally& other) {
  mismatched += other.mismatched;
  if (other.worst && (!worst || exceeds(other.max_abs, max_abs) ||
                      (!exceeds(max_abs, other.max_abs) && other.worst->index < worst->index))) {
    max_abs = other.max_abs;
    worst = other.worst;
  }
  if (exceeds(other.max_rel, max_rel)) max_rel = other.max_rel;
  max_ulp = std::max(max_ulp, other.max_ulp);
  all_close = all_close && other.all_close;
  samples.insert(samples.end(), other.samples.begin(), other.samples.end());
  std::sort(samples.begin(), samples.end(),
            [](const ElementMismatch& left, const ElementMismatch& right) {
              return left.index < right.index;
            });
  samples.resize(std::min(samples.size(), kMostSamples));
}

Tally tally_elements(const Elements& elements, const Tolerance& tolerance) {
  if (needs_long_double(elements.dtype_a) || needs_long_double(elements.dtype_b)) {
    return PlainTally<long double>(elements, tolerance).run();
  }
  return PlainTally<double>(elements, tolerance).run();
}

}  // namespace traindiff::inline tensor
