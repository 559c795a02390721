#include "formats/torch/storage.hpp"

#include <fmt/core.h>

#include <array>
#include <memory>
#include <unordered_map>

#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr std::string_view kLoadFromBytes = "torch.storage._load_from_bytes";

constexpr auto kStorageTypes = std::to_array<std::pair<std::string_view, std::optional<DType>>>({
    {"FloatStorage", DType::kFloat32},
    {"BFloat16Storage", DType::kBFloat16},
    {"HalfStorage", DType::kFloat16},
    {"DoubleStorage", DType::kFloat64},
    {"LongStorage", DType::kInt64},
    {"IntStorage", DType::kInt32},
    {"ShortStorage", DType::kInt16},
    {"CharStorage", DType::kInt8},
    {"ByteStorage", DType::kUInt8},
    {"BoolStorage", DType::kBool},
    {"ComplexFloatStorage", DType::kComplex64},
    {"ComplexDoubleStorage", DType::kComplex128},
    {"ComplexHalfStorage", DType::kComplex32},
    {"QInt8Storage", DType::kInt8},
    {"QUInt8Storage", DType::kUInt8},
    {"QInt32Storage", DType::kInt32},
    {"QUInt4x2Storage", DType::kUInt4},
    {"QUInt2x4Storage", DType::kUInt2},
    {"UInt16Storage", DType::kUInt16},
    {"UInt32Storage", DType::kUInt32},
    {"UInt64Storage", DType::kUInt64},
    {"Float8_e4m3fnStorage", DType::kFloat8E4M3FN},
    {"Float8_e4m3fnuzStorage", DType::kFloat8E4M3FNUZ},
    {"Float8_e5m2Storage", DType::kFloat8E5M2},
    {"Float8_e5m2fnuzStorage", DType::kFloat8E5M2FNUZ},
    {"UntypedStorage", std::nullopt},
    {"_UntypedStorage", std::nullopt},
});

// The fields of a storage's persistent id; only legacy files have the last.
enum IdField : uint8_t { kTag, kType, kKey, kDevice, kCount, kView };

std::string_view last_component(std::string_view name) { return name.substr(name.rfind('.') + 1); }

uint64_t element_size(std::optional<DType> dtype) { return dtype ? dtype_size(*dtype) : 1; }

std::optional<Items> storage_id(const Node* node) {
  if (node == nullptr || node->type != Node::Type::kPersistentId) return std::nullopt;
  const Node* id = node_of(node->items().front(), Node::Type::kTuple);
  if (id == nullptr || id->items().size() <= kCount) return std::nullopt;
  const Node* tag = node_of(id->items()[kTag], Node::Type::kString);
  return tag != nullptr && tag->text() == "storage" ? std::optional(id->items()) : std::nullopt;
}

Storage storage_from_id(const Value& value, const Storages& storages) {
  const std::optional<Items> found = storage_id(node_of(value));
  if (!found) throw Undecodable("its storage is " + describe(value));
  if (!storages.open)
    throw Undecodable("its values lie outside this pickle; give the whole archive");
  const Items id = *found;
  Storage storage{dtype_of_storage_type(id[kType]), storages.open(as_string(id[kKey])),
                  storages.big_endian};
  const uint64_t size = element_size(storage.dtype);
  if (id.size() > kView && !is_none(id[kView])) {
    const Items view = as_sequence(id[kView], 3);
    storage.bytes = slice(storage.bytes, checked_product(as_integer(view[1]), size),
                          checked_product(as_integer(view[2]), size));
  }
  return storage;
}

}  // namespace

std::optional<DType> dtype_of_storage_type(const Value& type) {
  for (const auto& [name, dtype] : kStorageTypes) {
    if (name == last_component(global_name(type))) return dtype;
  }
  throw Undecodable(fmt::format("its storage type {} is unknown", describe(type)));
}

bool is_storage(const Value& value) {
  return storage_id(node_of(value)) || callable_name(value) == kLoadFromBytes;
}

Storage storage_of(const Value& value, const Storages& storages) {
  if (callable_name(value) != kLoadFromBytes) return storage_from_id(value, storages);
  Cursor cursor(as_bytes(arguments_of(value, 1).front()));
  Heap heap;
  if (!is_legacy_magic(unpickle(cursor, heap).root)) throw Error("its storage is corrupt");
  const LegacySave nested = read_legacy_save(cursor, heap);
  return storage_from_id(nested.root, nested.storages);
}

DType torch_dtype(std::string_view name) {
  const std::string_view bare = last_component(name);
  if (const std::optional<DType> dtype = dtype_named(bare)) return *dtype;
  if (bare == "float4_e2m1fn_x2") return DType::kFloat4E2M1FN;
  if (bare == "bits1x8" || bare == "bits2x4" || bare == "bits4x2") return DType::kBits8;
  throw Undecodable(fmt::format("its dtype {} is unknown", name));
}

bool is_legacy_magic(const Value& value) {
  const Node* number = node_of(value, Node::Type::kBigInteger);
  return number != nullptr && (number->text() == "0x1950a86a20f9469cfc6c" ||
                               number->text() == "119547037146038801333356");
}

// A version, facts about the machine, the object, the keys of its storages; then for each key a
// count of elements and the elements, which are little-endian on every machine.
LegacySave read_legacy_save(Cursor& cursor, Heap& heap) {
  unpickle(cursor, heap);
  unpickle(cursor, heap);
  const Pickle object = unpickle(cursor, heap);
  std::unordered_map<std::string, uint64_t> element_sizes;
  for (const Node* node : object.persistent_ids) {
    if (const std::optional<Items> id = storage_id(node)) {
      element_sizes.emplace(as_string((*id)[kKey]),
                            element_size(dtype_of_storage_type((*id)[kType])));
    }
  }
  const auto sources = std::make_shared<std::unordered_map<std::string, SourcePtr>>();
  const Value keys = unpickle(cursor, heap).root;
  for (const Value& key : as_sequence(keys)) {
    const auto size = element_sizes.find(as_string(key));
    if (size == element_sizes.end()) throw Error("it is corrupt: it lists a storage of no tensor");
    (*sources)[size->first] = cursor.take(checked_product(cursor.number<uint64_t>(), size->second));
  }
  const auto open = [sources](const std::string& key) {
    const auto found = sources->find(key);
    if (found == sources->end()) throw Error(fmt::format("its storage '{}' is missing", key));
    return found->second;
  };
  return {object.root, {open}};
}

}  // namespace traindiff::formats
