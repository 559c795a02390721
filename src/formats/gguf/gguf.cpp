// A magic word, a version, typed metadata, a list of tensors, then their aligned data.
#include "formats/gguf/gguf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/gguf/quantizations.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/recode.hpp"
#include "tensor/numbers.hpp"

namespace traindiff::formats {
namespace {

constexpr uint32_t kStringValue = 8;
constexpr uint32_t kArrayValue = 9;

// The types of metadata, by their numbers.
constexpr auto kValueTypes =
    std::to_array<std::string_view>({"uint8", "int8", "uint16", "int16", "uint32", "int32",
                                     "float32", "bool", "", "", "uint64", "int64", "float64"});

constexpr auto kPlainTensorTypes = std::to_array<std::pair<uint32_t, DType>>({
    {0, DType::kFloat32},
    {1, DType::kFloat16},
    {24, DType::kInt8},
    {25, DType::kInt16},
    {26, DType::kInt32},
    {27, DType::kInt64},
    {28, DType::kFloat64},
    {30, DType::kBFloat16},
});

struct TensorInfo {
  std::string name;
  Shape shape;
  uint32_t type = 0;
  uint64_t offset = 0;
};

class GgufReader {
 public:
  GgufReader(const SourcePtr& file, CheckpointBuilder& builder)
      : file_(file), cursor_(file, 4), builder_(builder) {}

  void read() && {
    read_version();
    const uint64_t tensor_count = count();
    const uint64_t metadata_count = count();
    check_limit(tensor_count, kMostEntries, "tensors");
    check_limit(metadata_count, kMostEntries, "metadata entries");
    for (uint64_t i = 0; i < metadata_count; ++i) read_metadata();
    std::vector<TensorInfo> tensors;
    for (uint64_t i = 0; i < tensor_count; ++i) tensors.push_back(read_tensor_info());
    if (tensors.empty()) return;
    cursor_.skip((alignment_ - cursor_.position() % alignment_) % alignment_);
    const SourcePtr data = cursor_.take(cursor_.left());
    for (const TensorInfo& tensor : tensors) {
      builder_.add_tensor(Name().child(tensor.name), [&] { return array_of(tensor, data); });
    }
  }

 private:
  uint64_t number(size_t size) {
    if (big_endian_) return cursor_.big_endian(size);
    uint64_t value = 0;
    cursor_.bytes(size).copy(reinterpret_cast<char*>(&value), size);
    return value;
  }

  uint64_t count() { return number(version_ == 1 ? 4 : 8); }
  std::string string() { return std::string(cursor_.bytes(count())); }

  void read_version() {
    version_ = cursor_.number<uint32_t>();
    big_endian_ = (version_ & 0xFFFFU) == 0;
    if (big_endian_) version_ = __builtin_bswap32(version_);
    if (version_ < 1 || version_ > 3)
      throw Error(fmt::format("GGUF version {} is unknown", version_));
  }

  static DType value_type(uint64_t type) {
    const std::optional<DType> dtype =
        dtype_named(type < kValueTypes.size() ? kValueTypes[type] : "");
    if (!dtype) throw Error(fmt::format("its header is corrupt: value type {} is unknown", type));
    return *dtype;
  }

  void skip_array(size_t depth) {
    check_nesting(depth);
    const uint64_t type = number(4);
    const uint64_t size = count();
    check_header_size(size);
    if (type != kStringValue && type != kArrayValue) {
      return cursor_.skip(size * dtype_size(value_type(type)));
    }
    for (uint64_t i = 0; i < size; ++i) {
      type == kStringValue ? cursor_.skip(count()) : skip_array(depth + 1);
      check_header_size(cursor_.position());
    }
  }

  void read_metadata() {
    const std::string key = string();
    const uint64_t type = number(4);
    const uint64_t start = cursor_.position();
    if (type == kStringValue) {
      builder_.add_scalar(key, string_scalar(string()));
    } else if (type == kArrayValue) {
      skip_array(0);
      builder_.add_scalar(key, bytes_scalar(slice(file_, start, cursor_.position() - start)));
    } else {
      const DType dtype = value_type(type);
      const uint64_t bits = number(dtype_size(dtype));
      builder_.add_scalar(key, element_text(dtype, reinterpret_cast<const std::byte*>(&bits)));
      if (key == "general.alignment") alignment_ = bits;
      if (alignment_ == 0) throw Error("its header is corrupt: its alignment is 0");
    }
    check_header_size(cursor_.position());
  }

  TensorInfo read_tensor_info() {
    TensorInfo tensor{string()};
    const uint64_t axes = number(4);
    check_limit(axes, kMostAxes, "axes in a shape");
    for (uint64_t i = 0; i < axes; ++i) tensor.shape.push_back(static_cast<int64_t>(count()));
    std::reverse(tensor.shape.begin(), tensor.shape.end());  // GGUF lists the fastest axis first.
    tensor.type = static_cast<uint32_t>(number(4));
    tensor.offset = number(8);
    check_header_size(cursor_.position());
    return tensor;
  }

  Array array_of(const TensorInfo& tensor, const SourcePtr& data) const {
    const uint64_t elements = checked_element_count(tensor.shape);
    for (const auto& [type, dtype] : kPlainTensorTypes) {
      if (type != tensor.type) continue;
      const SourcePtr values = slice(data, tensor.offset, elements * dtype_size(dtype));
      return {dtype, tensor.shape, big_endian_ ? from_big_endian(values, dtype) : values};
    }
    const GgmlQuantization* scheme = ggml_quantization(tensor.type);
    if (scheme == nullptr)
      throw Undecodable(fmt::format("its GGML type {} is unknown", tensor.type));
    if (big_endian_) throw Undecodable("it is quantized and big-endian");
    if (elements % scheme->elements != 0) throw Error("its shape is not whole blocks of its type");
    const auto dequantize = [scheme](Bytes in, MutableBytes out, uint64_t) {
      std::array<float, 256> values;
      const size_t size = scheme->elements * sizeof(float);
      for (size_t i = 0; i < out.size() / size; ++i) {
        scheme->dequantize(reinterpret_cast<const uint8_t*>(&in[i * scheme->bytes]), values.data());
        std::memcpy(&out[i * size], values.data(), size);
      }
    };
    const SourcePtr blocks =
        slice(data, tensor.offset, elements / scheme->elements * scheme->bytes);
    return {DType::kFloat32, tensor.shape,
            converted(blocks, scheme->bytes, scheme->elements * sizeof(float), dequantize,
                      fmt::format("GGML type {}", tensor.type))};
  }

  const SourcePtr& file_;
  Cursor cursor_;
  CheckpointBuilder& builder_;
  uint32_t version_ = 0;
  bool big_endian_ = false;
  uint64_t alignment_ = 32;
};

}  // namespace

bool looks_like_gguf(std::string_view head) { return head.starts_with("GGUF"); }

void read_gguf(const SourcePtr& file, CheckpointBuilder& builder) {
  GgufReader(file, builder).read();
}

}  // namespace traindiff::formats
