#include "formats/numpy/numpy_type.hpp"

#include <fmt/core.h>

#include <charconv>

#include "formats/embedded.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/recode.hpp"
#include "tensor/layout.hpp"
#include "tensor/numbers.hpp"

namespace traindiff::formats {
namespace {

std::optional<DType> dtype_of_code(char kind, uint64_t size) {
  switch (kind) {
    case 'b':
      return size == 1 ? std::optional(DType::kBool) : std::nullopt;
    case 'u':
      return dtype_named(fmt::format("uint{}", size * 8));
    case 'i':
    case 'm':  // durations and dates are counts of their unit
    case 'M':
      return dtype_named(fmt::format("int{}", size * 8));
    case 'c':
      return dtype_named(fmt::format("complex{}", size * 8));
    // The types of ml_dtypes have no code: NumPy stores "f1" for float8_e5m2, "V2" for bfloat16,
    // and "V1" for all others.
    case 'f':
      if (size == 1) return DType::kFloat8E5M2;
      return size == 16 ? DType::kLongDouble : dtype_named(fmt::format("float{}", size * 8));
    case 'V':
      if (size == 1) return DType::kBits8;
      return size == 2 ? std::optional(DType::kBFloat16) : std::nullopt;
    default:
      return std::nullopt;
  }
}

// Elements of `type`, at `strides` from `offset` in `bytes`.
struct View {
  const NumpyType& type;
  const SourcePtr& bytes;
  uint64_t offset;
  Shape shape;
  Shape strides;

  SourcePtr row_major() const { return strided_view(bytes, offset, shape, strides, type.size); }
};

Array array_of(const View& view) {
  const NumpyType& type = view.type;
  Array array{DType::kBits8, view.shape, view.row_major()};
  if (type.dtype) {
    array.dtype = *type.dtype;
  } else if (type.kind == 'c' && type.size == 32) {
    array.dtype = DType::kLongDouble;
    array.shape.push_back(2);
  } else if (type.kind == 'V') {
    array.shape.push_back(static_cast<int64_t>(type.size));
  } else {
    throw Undecodable(fmt::format("its NumPy type '{}{}' is unknown", type.kind, type.size));
  }
  if (type.big_endian) array.values = from_big_endian(array.values, array.dtype);
  array.values = without_padding(array.values, array.dtype);
  return array;
}

void add_view(CheckpointBuilder& builder, const Name& name, const View& view) {
  if (view.type.kind == 'S' && element_count(view.shape) == 1)
    return add_embedded_bytes(builder, name, view.row_major());
  if (view.type.kind == 'U' || view.type.kind == 'S') {
    return builder.add_scalar(name, bytes_scalar(view.row_major()));
  }
  if (view.type.fields.empty()) return builder.add_tensor(name, [&] { return array_of(view); });
  for (const NumpyField& field : view.type.fields) {
    const uint64_t size = checked_product(checked_element_count(field.shape), field.type.size);
    if (field.offset > view.type.size || size > view.type.size - field.offset) {
      throw Error("its header puts a field outside its record");
    }
    View part{field.type, view.bytes, view.offset + field.offset, view.shape, view.strides};
    const Shape inner = row_major_strides(field.shape, field.type.size);
    part.shape.insert(part.shape.end(), field.shape.begin(), field.shape.end());
    part.strides.insert(part.strides.end(), inner.begin(), inner.end());
    checked_element_count(part.shape);
    add_view(builder, name.child(field.name), part);
  }
}

}  // namespace

NumpyType numpy_type(std::string_view description) {
  if (const std::optional<DType> named = dtype_named(description)) {
    return {.size = dtype_size(*named), .dtype = named};
  }
  NumpyType type;
  std::string_view code = description.substr(0, description.find('['));
  type.big_endian = code.starts_with('>');
  if (code.find_first_of("<>=|") == 0) code.remove_prefix(1);
  if (code.starts_with('O')) return {'O', 8};
  uint32_t count = 0;
  const char* end = code.data() + code.size();
  if (code.size() < 2 || std::from_chars(code.data() + 1, end, count).ptr != end) {
    throw Undecodable(fmt::format("its NumPy type '{}' is unknown", description));
  }
  type.kind = code.front();
  type.size = uint64_t{count} * (type.kind == 'U' ? 4 : 1);
  type.dtype = dtype_of_code(type.kind, type.size);
  return type;
}

void add_numpy_array(CheckpointBuilder& builder, const Name& name, const NumpyArray& array) {
  const uint64_t size = checked_product(checked_element_count(array.shape), array.type.size);
  if (array.bytes->size() != size) {
    throw Error(
        fmt::format("it is truncated, or its header is wrong: array '{}' needs {} bytes and "
                    "has {}",
                    name.text.empty() ? "array" : name.text, size, array.bytes->size()));
  }
  const auto strides = array.fortran_order ? column_major_strides : row_major_strides;
  add_view(builder, name,
           {array.type, array.bytes, 0, array.shape, strides(array.shape, array.type.size)});
}

std::string numpy_scalar_text(const NumpyType& type, const SourcePtr& bytes) {
  if (!type.dtype || !type.fields.empty() || bytes->size() != type.size) return bytes_scalar(bytes);
  const SourcePtr element = type.big_endian ? from_big_endian(bytes, *type.dtype) : bytes;
  return element_text(*type.dtype, bytes_of(read_start(*element, type.size)).data());
}

}  // namespace traindiff::formats
