#include <cmath>
#include <limits>
#include <random>

#include "catch.hpp"
#include "tensor/fast_tally.hpp"
#include "tensor/nan_scan.hpp"
#include "tensor/numbers.hpp"

using namespace traindiff;

namespace {

enum class Change : uint8_t { kNone, kLastElement, kFewUlp, kUnrelated, kSpecials, kDenormals };

std::vector<uint64_t> special_values(DType dtype) {
  const Encoding& encoding = encoding_of(dtype);
  const uint64_t sign = uint64_t{1} << (encoding.bits - 1);
  const uint64_t infinity = (sign - 1) >> encoding.mantissa_bits << encoding.mantissa_bits;
  std::vector<uint64_t> values = {
      0, 1, uint64_t{1} << encoding.mantissa_bits, infinity - 1, infinity, infinity + 1, sign - 1};
  for (size_t i = 0, count = values.size(); i < count; ++i) values.push_back(values[i] | sign);
  return values;
}

// Each side starts one byte into its buffer, as a tensor in a file may.
class Sides {
 public:
  Sides(DType dtype_a, DType dtype_b, size_t count, Change change)
      : a_(1 + count * dtype_size(dtype_a)),
        b_(1 + count * dtype_size(dtype_b)),
        elements_{dtype_a, dtype_b, a_.data() + 1, b_.data() + 1, count, 1000} {
    for (size_t i = 0; i < count; ++i) {
      uint64_t x = ordinary(dtype_a, change);
      uint64_t y =
          dtype_a == dtype_b && change != Change::kUnrelated ? x : ordinary(dtype_b, change);
      if (change == Change::kFewUlp || change == Change::kDenormals) y ^= random_() % 4;
      if (change == Change::kLastElement && i + 1 == count) y ^= 1U;
      if (change == Change::kSpecials && random_() % 700 == 0) {
        x = special_values(dtype_a)[random_() % 14];
        y = special_values(dtype_b)[random_() % 14];
      }
      std::memcpy(&a_[1 + i * dtype_size(dtype_a)], &x, dtype_size(dtype_a));
      std::memcpy(&b_[1 + i * dtype_size(dtype_b)], &y, dtype_size(dtype_b));
    }
  }

  const Elements& elements() const { return elements_; }

 private:
  // Finite, with any sign: a clear exponent bit rules out infinity and NaN.
  uint64_t ordinary(DType dtype, Change change) {
    const Encoding& encoding = encoding_of(dtype);
    const uint64_t bits = random_();
    if (change != Change::kDenormals) return bits & ~(uint64_t{1} << encoding.mantissa_bits);
    return bits & (uint64_t{1} << (encoding.bits - 1) | 3U);
  }

  std::mt19937_64 random_{7};
  std::vector<std::byte> a_;
  std::vector<std::byte> b_;
  Elements elements_;
};

bool agree(double left, double right, double slack) {
  return left == right || (std::isnan(left) && std::isnan(right)) ||
         std::abs(left - right) <= slack * right;
}

void require_same(const Tally& fast, const Tally& plain) {
  REQUIRE(fast.mismatched == plain.mismatched);
  REQUIRE(agree(fast.max_abs, plain.max_abs, 0));
  REQUIRE(agree(fast.max_rel, plain.max_rel, 1e-6));
  REQUIRE(fast.max_ulp == plain.max_ulp);
  REQUIRE(fast.all_close == plain.all_close);
  REQUIRE((fast.worst == plain.worst));
  REQUIRE((fast.samples == plain.samples));
}

Tally tally_elements_fast(const Elements& elements, const Tolerance& tolerance,
                          const Kernels& kernels) {
  Tally tally;
  add_to_tally(tally, elements, tolerance, kernels);
  return tally;
}

template <typename T>
Tally tally_of(DType dtype, T a, T b, const Tolerance& tolerance = {}) {
  return tally_elements(
      {dtype, dtype, reinterpret_cast<std::byte*>(&a), reinterpret_cast<std::byte*>(&b), 1},
      tolerance);
}

}  // namespace

TEST_CASE("every SIMD kernel gives what the plain code gives") {
  using enum DType;
  const auto [dtype_a, dtype_b] = GENERATE(
      std::pair(kFloat32, kFloat32), std::pair(kBFloat16, kBFloat16), std::pair(kFloat16, kFloat16),
      std::pair(kFloat32, kBFloat16), std::pair(kFloat8E5M2, kFloat16),
      std::pair(kFloat8E5M2, kFloat8E5M2), std::pair(kFloat64, kFloat64));
  const Change change = GENERATE(Change::kNone, Change::kLastElement, Change::kFewUlp,
                                 Change::kUnrelated, Change::kSpecials, Change::kDenormals);
  const size_t count = GENERATE(0, 1, 63, 64, 65, 4096, 4097, 20031);
  const Sides sides(dtype_a, dtype_b, count, change);
  for (const Tolerance& tolerance :
       {Tolerance{}, Tolerance{.rtol = 0.02}, Tolerance{.atol = 1e-5}, Tolerance{.ulp = 2},
        Tolerance{.ulp = 3}, Tolerance{0.1, 0.0, 1}}) {
    const Tally plain = tally_elements(sides.elements(), tolerance);
    for (const Kernels& target : supported_kernels()) {
      CAPTURE(target.name, dtype_name(dtype_a), dtype_name(dtype_b), change, count);
      require_same(tally_elements_fast(sides.elements(), tolerance, target), plain);
      Tally in_parts;
      for (size_t start = 0; start < count; start += 3000) {
        add_to_tally(in_parts, sides.elements().part(start, std::min<size_t>(3000, count - start)),
                     tolerance, target);
      }
      require_same(in_parts, plain);
    }
  }
}

// Past the first few mismatches, only the kernel sees an element.
TEST_CASE("a kernel finds one odd pair at any position") {
  const DType dtype = GENERATE(DType::kFloat32, DType::kBFloat16, DType::kFloat16, DType::kFloat64);
  const size_t size = dtype_size(dtype);
  constexpr size_t kCount = 4096 + 128;
  size_t position = 0;
  for (const uint64_t x : special_values(dtype)) {
    for (const uint64_t y : special_values(dtype)) {
      std::vector<std::byte> a(kCount * size);
      std::vector<std::byte> b(kCount * size);
      for (size_t i = 0; i < Tally::kMostSamples; ++i) b[i * size] = std::byte{1};
      const size_t at = (4096 + position++ % 128) * size;
      std::memcpy(&a[at], &x, size);
      std::memcpy(&b[at], &y, size);
      const Elements elements{dtype, dtype, a.data(), b.data(), kCount};
      const Tolerance tolerance{.atol = 1e-6};
      for (const Kernels& target : supported_kernels()) {
        CAPTURE(target.name, dtype_name(dtype), x, y);
        require_same(tally_elements_fast(elements, tolerance, target),
                     tally_elements(elements, tolerance));
      }
    }
  }
}

TEST_CASE("a kernel finds one changed byte at any position") {
  const size_t size = GENERATE(1, 255, 256, 257, 1400);
  const std::vector<std::byte> a(size);
  for (const Kernels& target : supported_kernels()) {
    std::vector<std::byte> b = a;
    CAPTURE(target.name, size);
    REQUIRE(target.equal_bytes(a.data(), b.data(), size));
    for (std::byte& byte : b) {
      byte = std::byte{0x80};
      REQUIRE_FALSE(target.equal_bytes(a.data(), b.data(), size));
      byte = std::byte{0};
    }
  }
}

TEST_CASE("a maximum that single precision would round away is found") {
  std::vector<float> a(4096, 1);
  std::vector<float> b(4096, 0);
  b[3000] = -1e-12F;
  const Elements elements{DType::kFloat32, DType::kFloat32, reinterpret_cast<std::byte*>(a.data()),
                          reinterpret_cast<std::byte*>(b.data()), a.size()};
  a[1] = 0.25F;
  b[1] = -0.25F;  // The largest ratio comes first, so only the distance can lead to the element.
  for (const Kernels& target : supported_kernels()) {
    CHECK(tally_elements_fast(elements, {}, target).worst.value().index == 3000);
  }
}

TEST_CASE("a record ratio between the smallest floats is found") {
  constexpr float kTiny = std::numeric_limits<float>::denorm_min();
  std::vector<float> a(4096, 1);
  std::vector<float> b(4096, 0.55F);
  std::fill(a.begin() + 64, a.end(), 0.55F);
  a[3000] = 2 * kTiny;
  b[3000] = kTiny;
  const Elements elements{DType::kFloat32, DType::kFloat32, reinterpret_cast<std::byte*>(a.data()),
                          reinterpret_cast<std::byte*>(b.data()), a.size()};
  for (const Kernels& target : supported_kernels())
    CHECK(tally_elements_fast(elements, {}, target).max_rel == 0.5);
}

TEST_CASE("the plain code follows the definitions") {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  constexpr float kTiny = std::numeric_limits<float>::denorm_min();
  CHECK(tally_of(DType::kFloat32, kNan, kNan).mismatched == 0);
  CHECK(tally_of(DType::kFloat32, kNan, -kNan).mismatched == 1);
  CHECK(tally_of(DType::kFloat32, kNan, -kNan, {.atol = 0.0}).all_close);
  CHECK(std::isnan(tally_of(DType::kFloat32, kNan, 1.0F).max_abs));
  CHECK(tally_of(DType::kFloat32, 0.0F, -0.0F).mismatched == 1);
  CHECK(tally_of(DType::kFloat32, 0.0F, -0.0F).max_ulp == 0);
  CHECK(tally_of(DType::kFloat32, kTiny, -kTiny).max_ulp == 2);
  CHECK(tally_of(DType::kFloat32, 3.0F, -1.0F).max_rel == 4.0 / 3);
  CHECK(tally_of(DType::kInt64, INT64_MAX, INT64_MAX - 1).max_abs == 1);
  CHECK(tally_of(DType::kInt64, INT64_MAX, INT64_MIN).max_abs == 0x1p64);
  CHECK_FALSE(tally_of(DType::kInt32, 1, 2, {.ulp = 5}).all_close);
  CHECK(tally_of(DType::kComplex64, std::array{3.0F, 0.0F}, std::array{0.0F, 4.0F}).max_abs == 5);
}

TEST_CASE("count_nans agrees with decoding, for every dtype") {
  std::mt19937 random(1);
  std::vector<std::byte> bytes(1 + 16 * 5003);
  // Bytes that are often all ones make NaNs of every width.
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() % 2 == 0 ? 0xFF : random());
  const Bytes unaligned = Bytes(bytes).subspan(1);
  for (int number = 0; number < static_cast<int>(DType::kLongDouble); ++number) {
    const auto dtype = static_cast<DType>(number);
    const size_t parts = encoding_of(dtype).parts;
    std::vector<double> values(unaligned.size() / dtype_size(dtype) * parts);
    decode_numbers(dtype, unaligned, values.data());
    uint64_t expected = 0;
    for (size_t i = 0; i < values.size(); i += parts) {
      expected += std::isnan(values[i]) || std::isnan(values[i + parts - 1]) ? 1 : 0;
    }
    CAPTURE(dtype_name(dtype));
    CHECK(count_nans(dtype, unaligned) == expected);
  }
}
