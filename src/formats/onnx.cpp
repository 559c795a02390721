// The field numbers are those of onnx.proto.
#include "formats/onnx.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <utility>

#include "formats/support/limits.hpp"
#include "formats/support/protobuf.hpp"
#include "formats/support/recode.hpp"
#include "formats/support/sparse.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats {
namespace {

// clang-format off
enum class ModelField { kGraph = 7, kMetadata = 14, kTraining = 20, kFunction = 25 };
enum class GraphField { kNode = 1, kInitializer = 5, kSparseInitializer = 15 };
enum class NodeField { kInput = 1, kOutput = 2, kOperator = 4, kAttribute = 5 };
enum class AttributeField { kName = 1, kFloat = 2, kInt = 3, kTensor = 5, kGraph = 6, kFloats = 7,
                            kInts = 8, kTensors = 10, kGraphs = 11, kSparse = 22, kSparses = 23 };
enum class TensorField { kDims = 1, kType = 2, kFloats = 4, kInt32s = 5, kInt64s = 7,
                         kName = 8, kRaw = 9, kDoubles = 10, kUInt64s = 11, kExternal = 13 };
// clang-format on
constexpr uint64_t kFunctionNodeField = 7;
constexpr int64_t kStringType = 8;

// By their numbers.
constexpr auto kTypeNames = std::to_array<std::string_view>({"",
                                                             "float32",
                                                             "uint8",
                                                             "int8",
                                                             "uint16",
                                                             "int16",
                                                             "int32",
                                                             "int64",
                                                             "",
                                                             "bool",
                                                             "float16",
                                                             "float64",
                                                             "uint32",
                                                             "uint64",
                                                             "complex64",
                                                             "complex128",
                                                             "bfloat16",
                                                             "float8_e4m3fn",
                                                             "float8_e4m3fnuz",
                                                             "float8_e5m2",
                                                             "float8_e5m2fnuz",
                                                             "uint4",
                                                             "int4",
                                                             "float4_e2m1fn",
                                                             "float8_e8m0fnu",
                                                             "uint2",
                                                             "int2",
                                                             "float6_e2m3fn",
                                                             "float6_e3m2fn"});

std::pair<std::string, std::string> key_and_value(const SourcePtr& message) {
  std::pair<std::string, std::string> entry;
  for_each_field(message, [&](const ProtoField& field) {
    if (field.id == 1) entry.first = field.text();
    if (field.id == 2) entry.second = field.text();
  });
  return entry;
}

// The occurrences of one repeated field of numbers, as `width` bytes for each.
SourcePtr repeated_numbers(const SourcePtr& message, uint64_t id, size_t width, bool is_varint) {
  std::vector<SourcePtr> parts;
  std::string loose;
  const auto append = [&](uint64_t bits) { loose.append(reinterpret_cast<char*>(&bits), width); };
  for_each_field(message, [&](const ProtoField& field) {
    if (field.id != id) return;
    if (is_varint || !field.content) return for_each_varint(field, append);
    if (!loose.empty()) parts.push_back(memory_source(std::exchange(loose, {})));
    parts.push_back(field.content);
  });
  if (!loose.empty()) parts.push_back(memory_source(std::move(loose)));
  return concatenate(std::move(parts));
}

struct TensorMessage {
  explicit TensorMessage(SourcePtr whole) : message(std::move(whole)) {
    for_each_field(message, [this](const ProtoField& field) {
      const auto id = static_cast<TensorField>(field.id);
      if (id == TensorField::kDims) {
        for_each_varint(field, [this](uint64_t extent) {
          shape.push_back(static_cast<int64_t>(extent));
          checked_element_count(shape);
        });
      }
      if (id == TensorField::kType) type = field.integer();
      if (id == TensorField::kName) name = field.text();
      if (id == TensorField::kRaw) raw = field.bytes();
      if (id == TensorField::kExternal) external.insert(key_and_value(field.bytes()));
      if (id == TensorField::kFloats || id == TensorField::kDoubles || id == TensorField::kInt32s ||
          id == TensorField::kInt64s || id == TensorField::kUInt64s) {
        typed_field = id;
      }
    });
  }

  SourcePtr message;
  std::string name;
  int64_t type = 0;
  Shape shape;
  SourcePtr raw;
  std::map<std::string, std::string> external;
  TensorField typed_field = TensorField::kFloats;
};

class OnnxReader {
 public:
  explicit OnnxReader(CheckpointBuilder& builder) : builder_(builder) {}

  void model(const SourcePtr& message) {
    bool has_graph = false;
    for_each_field(message, [&](const ProtoField& field) {
      const auto id = static_cast<ModelField>(field.id);
      if (id == ModelField::kGraph) {
        has_graph = true;
        graph(field.bytes(), 0);
      } else if (id == ModelField::kMetadata) {
        const auto [key, value] = key_and_value(field.bytes());
        builder_.add_scalar(key, string_scalar(value));
      } else if (id == ModelField::kTraining || id == ModelField::kFunction) {
        for_each_field(field.bytes(), [&](const ProtoField& part) {
          if (id == ModelField::kTraining && part.id <= 2) graph(part.bytes(), 0);
          if (id == ModelField::kFunction && part.id == kFunctionNodeField) node(part.bytes(), 0);
        });
      }
    });
    if (!has_graph) throw Error("it has no graph: it is truncated, or not an ONNX model");
    if (structure_) builder_.add_scalar(Name("(graph)"), summarised("operators", *structure_));
  }

 private:
  void graph(const SourcePtr& message, size_t depth) {
    check_nesting(depth);
    for_each_field(message, [&](const ProtoField& field) {
      const auto id = static_cast<GraphField>(field.id);
      if (id == GraphField::kNode) node(field.bytes(), depth);
      if (id == GraphField::kInitializer) add_dense(std::nullopt, field.bytes());
      if (id == GraphField::kSparseInitializer) add_sparse(std::nullopt, field.bytes());
    });
  }

  void node(const SourcePtr& message, size_t depth) {
    std::optional<std::string> output;
    for_each_field(message, [&](const ProtoField& field) {
      const auto id = static_cast<NodeField>(field.id);
      if (id == NodeField::kInput || id == NodeField::kOutput || id == NodeField::kOperator)
        add_to_structure(field.text());
      if (id == NodeField::kOutput && !output) output = field.text();
      if (id == NodeField::kAttribute) attribute(Name(output.value_or("")), field.bytes(), depth);
    });
  }

  void attribute(const Name& output, const SourcePtr& message, size_t depth) {
    Name name = output.as_attribute();
    std::string key;
    std::optional<AttributeField> numbers;
    bool has_parts = false;
    for_each_field(message, [&](const ProtoField& field) {
      using enum AttributeField;
      const auto id = static_cast<AttributeField>(field.id);
      if (id == kName) key = field.text();
      if (id == kName && key != "value") name = output.child(key).as_attribute();
      if (id == kTensor || id == kTensors) add_dense(name, field.bytes());
      if (id == kSparse || id == kSparses) add_sparse(name, field.bytes());
      if (id == kGraph || id == kGraphs) graph(field.bytes(), depth + 1);
      has_parts |= id == kTensor || id == kTensors || id == kSparse || id == kSparses ||
                   id == kGraph || id == kGraphs;
      if (id == kFloat || id == kInt || id == kFloats || id == kInts) numbers = id;
    });
    // Linear models and tree ensembles keep their weights in lists; strides and the like are graph.
    const bool is_value = key.starts_with("value") || key.ends_with("ids");
    if (numbers == AttributeField::kFloats || (numbers && is_value)) {
      add_numbers(name, message, *numbers);
    } else if (!has_parts) {
      add_to_structure(bytes_scalar(message));
    }
  }

  void add_to_structure(const std::string& part) {
    structure_ = digest_of_text(structure_.value_or(Digest()).hex() + part);
  }

  void add_numbers(const Name& name, const SourcePtr& message, AttributeField field) {
    const bool is_integer = field == AttributeField::kInt || field == AttributeField::kInts;
    const DType dtype = is_integer ? DType::kInt64 : DType::kFloat32;
    builder_.add_tensor(name, [&] {
      const size_t width = dtype_size(dtype);
      const SourcePtr numbers =
          repeated_numbers(message, static_cast<uint64_t>(field), width, is_integer);
      return Array{dtype, {static_cast<int64_t>(numbers->size() / width)}, numbers};
    });
  }

  void add_dense(const std::optional<Name>& given, const SourcePtr& message) {
    const TensorMessage tensor(message);
    const Name name = given.value_or(Name().child(tensor.name));
    if (tensor.type == kStringType) return builder_.add_scalar(name, bytes_scalar(message));
    builder_.add_tensor(name, [&] { return array_of(tensor); });
  }

  // (values, indices, shape); an index is a row of coordinates, or one flat position.
  void add_sparse(const std::optional<Name>& given, const SourcePtr& message) {
    std::array<SourcePtr, 2> parts = {memory_source({}), memory_source({})};
    Shape shape;
    for_each_field(message, [&](const ProtoField& field) {
      if (field.id <= 2) parts[field.id - 1] = field.bytes();
      if (field.id != 3) return;
      for_each_varint(field,
                      [&](uint64_t extent) { shape.push_back(static_cast<int64_t>(extent)); });
    });
    const TensorMessage values(parts[0]);
    builder_.add_tensor(given.value_or(Name().child(values.name)), [&] {
      Array indices = array_of(TensorMessage(parts[1]));
      const bool is_flat = indices.shape.size() == 1;
      if (!is_flat && indices.shape.size() != 2) throw Error("its sparse indices are corrupt");
      indices.shape = {is_flat ? 1 : indices.shape[1], indices.shape[0]};
      const size_t size = dtype_size(indices.dtype);
      indices.values = strided_view(indices.values, 0, indices.shape,
                                    column_major_strides(indices.shape, size), size);
      const Shape flat = {static_cast<int64_t>(checked_element_count(shape))};
      Array dense = dense_from_coordinates(indices, array_of(values), is_flat ? flat : shape);
      dense.shape = shape;
      return dense;
    });
  }

  SourcePtr external_data(const TensorMessage& tensor, uint64_t size) {
    const auto number = [&](const char* key, uint64_t value) {
      const auto found = tensor.external.find(key);
      if (found == tensor.external.end()) return value;
      const std::string_view text = found->second;
      if (std::from_chars(text.begin(), text.end(), value).ptr != text.end()) {
        throw Error(fmt::format("the {} of its external data is not a number", key));
      }
      return value;
    };
    return builder_.open_part(tensor.external.at("location"), number("offset", 0),
                              number("length", size));
  }

  Array array_of(const TensorMessage& tensor) {
    const auto type = static_cast<uint64_t>(tensor.type);
    const std::optional<DType> dtype =
        dtype_named(type < kTypeNames.size() ? kTypeNames[type] : "");
    if (!dtype) throw Undecodable(fmt::format("its ONNX type {} is unknown", tensor.type));
    const uint64_t count = element_count(tensor.shape);
    const int bits = encoding_of(*dtype).bits;
    SourcePtr stored = tensor.raw;
    if (!stored && tensor.external.contains("location")) {
      stored = external_data(tensor, packed_size(*dtype, count));
    }
    bool is_packed = true;
    if (!stored) {
      const TensorField field = tensor.typed_field;
      const bool is_varint = field != TensorField::kFloats && field != TensorField::kDoubles;
      stored = repeated_numbers(tensor.message, static_cast<uint64_t>(field),
                                std::clamp(bits / 8, 1, 8), is_varint);
      is_packed = bits != 6;  // Six-bit floats have an integer each; narrower ones share one.
    }
    stored = is_packed ? unpacked(stored, bits, count) : stored;
    if (stored->size() != count * dtype_size(*dtype)) {
      throw Error("its header gives it a shape and dtype that do not fit its data");
    }
    return {*dtype, tensor.shape, stored};
  }

  CheckpointBuilder& builder_;
  std::optional<Digest> structure_;  // of the operators, their wiring and their settings
};

}  // namespace

// A small IR version, then one of the model's other fields.
bool looks_like_onnx(std::string_view head) {
  return head.size() > 3 && head[0] == 0x08 && head[1] > 0 && head[1] < 64 &&
         std::string_view("\x12\x1A\x22\x28\x32\x3A\x42").find(head[2]) != std::string_view::npos;
}

void read_onnx(const SourcePtr& file, CheckpointBuilder& builder) {
  OnnxReader(builder).model(file);
}

}  // namespace traindiff::formats
