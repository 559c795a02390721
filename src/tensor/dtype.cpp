#include "tensor/dtype.hpp"

#include <array>

namespace traindiff::inline tensor {
namespace {

struct DTypeFacts {
  std::string_view name;
  size_t size;
  Encoding encoding;
};

// In the order of the enumeration.
constexpr auto kFacts = std::to_array<DTypeFacts>({
    {"bool", 1, {Encoding::kUnsigned, 8}},
    {"uint8", 1, {Encoding::kUnsigned, 8}},
    {"int8", 1, {Encoding::kSigned, 8}},
    {"uint16", 2, {Encoding::kUnsigned, 16}},
    {"int16", 2, {Encoding::kSigned, 16}},
    {"uint32", 4, {Encoding::kUnsigned, 32}},
    {"int32", 4, {Encoding::kSigned, 32}},
    {"uint64", 8, {Encoding::kUnsigned, 64}},
    {"int64", 8, {Encoding::kSigned, 64}},
    {"float16", 2, {Encoding::kIeee, 16, 10, 15}},
    {"bfloat16", 2, {Encoding::kIeee, 16, 7, 127}},
    {"float32", 4, {Encoding::kIeee, 32, 23, 127}},
    {"float64", 8, {Encoding::kIeee, 64, 52, 1023}},
    {"complex32", 4, {Encoding::kIeee, 16, 10, 15, 2}},
    {"complex64", 8, {Encoding::kIeee, 32, 23, 127, 2}},
    {"complex128", 16, {Encoding::kIeee, 64, 52, 1023, 2}},
    {"float8_e4m3fn", 1, {Encoding::kFinite, 8, 3, 7}},
    {"float8_e4m3fnuz", 1, {Encoding::kUnsignedZero, 8, 3, 8}},
    {"float8_e5m2", 1, {Encoding::kIeee, 8, 2, 15}},
    {"float8_e5m2fnuz", 1, {Encoding::kUnsignedZero, 8, 2, 16}},
    {"float8_e8m0fnu", 1, {Encoding::kPowerOfTwo, 8, 0, 127}},
    {"float8_e4m3", 1, {Encoding::kIeee, 8, 3, 7}},
    {"float8_e3m4", 1, {Encoding::kIeee, 8, 4, 3}},
    {"float8_e4m3b11fnuz", 1, {Encoding::kUnsignedZero, 8, 3, 11}},
    {"float6_e2m3fn", 1, {Encoding::kNoNan, 6, 3, 1}},
    {"float6_e3m2fn", 1, {Encoding::kNoNan, 6, 2, 3}},
    {"float4_e2m1fn", 1, {Encoding::kNoNan, 4, 1, 1}},
    {"uint4", 1, {Encoding::kUnsigned, 4}},
    {"int4", 1, {Encoding::kSigned, 4}},
    {"uint2", 1, {Encoding::kUnsigned, 2}},
    {"int2", 1, {Encoding::kSigned, 2}},
    {"uint1", 1, {Encoding::kUnsigned, 1}},
    {"int1", 1, {Encoding::kSigned, 1}},
    {"float8_e5m3fnu", 1, {Encoding::kNoSign, 8, 3, 15}},
    {"bcomplex32", 4, {Encoding::kIeee, 16, 7, 127, 2}},
    {"bits8", 1, {Encoding::kUnsigned, 8}},
    {"bits16", 2, {Encoding::kUnsigned, 16}},
    {"longdouble", 16, {Encoding::kLongDouble, 128}},
});
static_assert(kFacts.size() == static_cast<size_t>(DType::kLongDouble) + 1);

}  // namespace

std::string_view dtype_name(DType dtype) { return kFacts[static_cast<size_t>(dtype)].name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kFacts.size(); ++i) {
    if (kFacts[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

size_t dtype_size(DType dtype) { return kFacts[static_cast<size_t>(dtype)].size; }

const Encoding& encoding_of(DType dtype) { return kFacts[static_cast<size_t>(dtype)].encoding; }

uint64_t element_count(const Shape& shape) {
  uint64_t count = 1;
  for (const int64_t extent : shape) count *= static_cast<uint64_t>(extent);
  return count;
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "[" + text + "]";
}

}  // namespace traindiff::inline tensor
