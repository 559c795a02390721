// The index maps each name to a BundleEntryProto, of tensor_bundle.proto.
#include "formats/tensorflow/bundle.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "formats/embedded.hpp"
#include "formats/packing/compressed.hpp"
#include "formats/shards.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/protobuf.hpp"
#include "formats/support/recode.hpp"
#include "formats/tensorflow/table.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats {
namespace {

using namespace std::string_view_literals;

enum class EntryField { kType = 1, kShape = 2, kShard = 3, kOffset = 4, kSize = 5, kSlice = 7 };
constexpr uint64_t kStringType = 7;
constexpr uint64_t kVariantType = 21;
constexpr int64_t kWholeAxis = -1;

// By their numbers in types.proto; the quantized types are plain integers.
constexpr auto kTypeNames = std::to_array<std::string_view>({"",
                                                             "float32",
                                                             "float64",
                                                             "int32",
                                                             "uint8",
                                                             "int16",
                                                             "int8",
                                                             "",
                                                             "complex64",
                                                             "int64",
                                                             "bool",
                                                             "int8",
                                                             "uint8",
                                                             "int32",
                                                             "bfloat16",
                                                             "int16",
                                                             "uint16",
                                                             "uint16",
                                                             "complex128",
                                                             "float16",
                                                             "",
                                                             "",
                                                             "uint32",
                                                             "uint64",
                                                             "float8_e5m2",
                                                             "float8_e4m3fn",
                                                             "float8_e4m3fnuz",
                                                             "float8_e4m3b11fnuz",
                                                             "float8_e5m2fnuz",
                                                             "int4",
                                                             "uint4",
                                                             "int2",
                                                             "uint2",
                                                             "float4_e2m1fn"});

struct Entry {
  uint64_t type = 0;
  Shape shape;
  uint64_t shard = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  std::vector<Box> slices;  // of a partitioned variable, whose values are in entries of their own
};

int64_t integer_field(const SourcePtr& message, uint64_t id, int64_t value) {
  for_each_field(message, [&](const ProtoField& field) {
    if (field.id == id) value = field.integer();
  });
  return value;
}

Entry entry_of(const std::string& message) {
  Entry entry;
  for_each_field(memory_source(message), [&](const ProtoField& field) {
    const auto id = static_cast<EntryField>(field.id);
    if (id == EntryField::kType) entry.type = field.number;
    if (id == EntryField::kShard) entry.shard = field.number;
    if (id == EntryField::kOffset) entry.offset = field.number;
    if (id == EntryField::kSize) entry.size = field.number;
    if (id == EntryField::kShape) {
      for_each_field(field.bytes(), [&](const ProtoField& axis) {
        if (axis.id == 2) entry.shape.push_back(integer_field(axis.bytes(), 1, 0));
      });
    }
    if (id == EntryField::kSlice) {
      Box& box = entry.slices.emplace_back();
      for_each_field(field.bytes(), [&](const ProtoField& axis) {
        box.origin.push_back(integer_field(axis.bytes(), 1, 0));
        box.extent.push_back(integer_field(axis.bytes(), 2, kWholeAxis));
      });
    }
  });
  checked_element_count(entry.shape);
  return entry;
}

// Big-endian two's complement, whose leading bits are flipped to count its bytes.
void append_ordered(std::string& key, int64_t value) {
  check_limit(value + uint64_t{1}, kMostElements + 1, "elements in one tensor");
  const int size =
      static_cast<int>(std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value))) / 7 + 1;
  const uint64_t bits = static_cast<uint64_t>(value) ^ ((uint64_t{1} << size) - 1) << (7 * size);
  for (int byte = size - 1; byte >= 0; --byte) key += static_cast<char>(bits >> (8 * byte));
}

// A slice is filed under its variable's name and its bounds, in TensorFlow's "ordered code".
std::string slice_key(const std::string& name, const Box& slice) {
  std::string key(1, '\0');
  for (const char letter : name) {
    key += letter;
    if (letter == '\0' || letter == '\xFF') key += static_cast<char>(~letter);
  }
  key += "\0\1"sv;
  key += slice.origin.empty() ? std::string(1, '\0')
                              : std::string{'\1', static_cast<char>(slice.origin.size())};
  for (size_t axis = 0; axis < slice.origin.size(); ++axis) {
    append_ordered(key, slice.origin[axis]);
    append_ordered(key, slice.extent[axis]);
  }
  return key;
}

class BundleReader {
 public:
  BundleReader(const SourcePtr& index, const fs::path& name, CheckpointBuilder& builder)
      : table_(read_table(index)), prefix_(fs::path(name).replace_extension()), builder_(builder) {}

  void read() && {
    const SourcePtr header = memory_source(table_[""]);
    for_each_field(header, [](const ProtoField& field) {
      if (field.id != 1 || !field.content) return;
      throw Error("it is in the format of TensorFlow 0.11; restore it and save it again");
    });
    shards_ = integer_field(header, 1, 1);
    big_endian_ = integer_field(header, 2, 0) != 0;
    for (const auto& [key, message] : table_) {
      if (!key.empty() && key.front() != '\0') add(key, entry_of(message));
    }
  }

 private:
  SourcePtr stored(const Entry& entry) {
    const std::string file = fmt::format("{}.data-{:05}-of-{:05}", prefix_, entry.shard, shards_);
    return builder_.open_part(file, entry.offset, entry.size);
  }

  void add(const std::string& key, const Entry& entry) {
    const Name name = Name().child(key);
    // The graph of objects and Keras's configuration hold names, which count up within a process.
    if (entry.type == kStringType && (key.ends_with("OBJECT_GRAPH") || key.ends_with("_JSON")))
      return builder_.add_scalar(name, bytes_scalar(stored(entry)));
    if (entry.type == kStringType) return add_embedded_bytes(builder_, name, stored(entry));
    builder_.add_tensor(name, [&]() -> Array {
      // A variant, such as an iterator's state, is opaque, but its bytes can still be compared.
      if (entry.type == kVariantType) {
        return {DType::kBits8, {static_cast<int64_t>(entry.size)}, stored(entry)};
      }
      const auto dtype = dtype_named(entry.type < kTypeNames.size() ? kTypeNames[entry.type] : "");
      if (!dtype) throw Undecodable(fmt::format("its TensorFlow type {} is unknown", entry.type));
      SourcePtr values =
          entry.slices.empty() ? stored(entry) : joined(key, entry, dtype_size(*dtype));
      if (big_endian_) values = from_big_endian(values, *dtype);
      return {*dtype, entry.shape, without_padding(values, *dtype)};
    });
  }

  SourcePtr joined(const std::string& key, const Entry& whole, size_t element_size) {
    std::vector<Tile> pieces;
    for (const Box& slice : whole.slices) {
      const auto found = table_.find(slice_key(key, slice));
      if (found == table_.end()) throw Error("a slice of it is missing from the index");
      const Entry part = entry_of(found->second);
      pieces.push_back(
          {{slice.origin, part.shape}, stored(part), row_major_strides(part.shape, element_size)});
    }
    return assembled(whole.shape, element_size, std::move(pieces));
  }

  std::map<std::string, std::string> table_;
  std::string prefix_;
  CheckpointBuilder& builder_;
  int64_t shards_ = 1;
  bool big_endian_ = false;
};

}  // namespace

bool looks_like_tensor_bundle(std::string_view /*head*/, const Source& file) {
  return ends_like_table(file);
}

void read_tensor_bundle(const NamedFile& index, CheckpointBuilder& builder) {
  BundleReader(index.content, without_compression_suffix(index.name), builder).read();
}

std::optional<fs::path> bundle_index_of(const fs::path& data_file) {
  if (!data_file.extension().string().starts_with(".data-") ||
      !shard_pattern(data_file.filename())) {
    return std::nullopt;
  }
  return fs::path(data_file).replace_extension(".index");
}

}  // namespace traindiff::formats
