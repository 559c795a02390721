#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace traindiff::inline tensor {

// Stored files hold a dtype's name, never its number. Types of under 8 bits take a byte for each
// element, in its low bits.
enum class DType : uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kUInt16,
  kInt16,
  kUInt32,
  kInt32,
  kUInt64,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex32,
  kComplex64,
  kComplex128,
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kFloat8E8M0FNU,
  kFloat8E4M3,
  kFloat8E3M4,
  kFloat8E4M3B11FNUZ,
  kFloat6E2M3FN,
  kFloat6E3M2FN,
  kFloat4E2M1FN,
  kUInt4,
  kInt4,
  kUInt2,
  kInt2,
  kUInt1,
  kInt1,
  kFloat8E5M3FNU,
  kBComplex32,
  kBits8,  // bytes whose type the file does not record
  kBits16,
  kLongDouble,  // this machine's, in 16 bytes with the padding zeroed
};

// How the bits of one number are read. A complex element is two such numbers.
struct Encoding {
  enum Family : uint8_t {
    kUnsigned,
    kSigned,
    kIeee,          // infinities and NaNs as in IEEE 754
    kFinite,        // no infinity; NaN has every bit set but the sign
    kUnsignedZero,  // no infinity; NaN takes the place of -0
    kNoNan,         // every pattern is a finite number
    kPowerOfTwo,    // an unsigned exponent alone; NaN has every bit set
    kNoSign,        // no sign and no infinity; NaN has every bit set
    kLongDouble,
  };

  Family family = kUnsigned;
  int bits = 0;
  int mantissa_bits = 0;
  int bias = 0;
  int parts = 1;

  bool is_float() const { return family >= kIeee; }
};

// The name that NumPy, PyTorch and JAX share, such as "float32" or "float8_e4m3fn".
std::string_view dtype_name(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
size_t dtype_size(DType dtype);
const Encoding& encoding_of(DType dtype);

using Shape = std::vector<int64_t>;

// The caller has checked that the product fits.
uint64_t element_count(const Shape& shape);

// "[16, 64]".
std::string shape_text(const Shape& shape);

}  // namespace traindiff::inline tensor
