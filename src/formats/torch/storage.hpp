#pragma once

#include <functional>
#include <optional>
#include <string>

#include "formats/python/unpickler.hpp"
#include "formats/support/builder.hpp"

// PyTorch pickles a tensor as a view of a storage, and keeps the storages outside the pickle.
namespace traindiff::formats {

// The bytes of the storages that one pickle refers to.
struct Storages {
  std::function<SourcePtr(const std::string& key)> open;  // absent beside a plain pickle
  bool big_endian = false;
};

struct Storage {
  std::optional<DType> dtype;  // absent if it is untyped
  SourcePtr bytes;
  bool big_endian = false;
};

// Of a class such as torch.FloatStorage; nothing if it is untyped. Throws Undecodable.
std::optional<DType> dtype_of_storage_type(const Value& type);

bool is_storage(const Value& value);

// From a persistent id, or from the bytes that a plain pickle carries.
Storage storage_of(const Value& value, const Storages& storages);

// From a name such as "torch.bfloat16". Throws Undecodable if it is unknown.
DType torch_dtype(std::string_view name);

// The container that torch.save used before version 1.6.
struct LegacySave {
  Value root;
  Storages storages;
};

// Whether this, the value of a file's first pickle, announces that container.
bool is_legacy_magic(const Value& value);

// Reads what follows that pickle.
LegacySave read_legacy_save(Cursor& cursor, Heap& heap);

}  // namespace traindiff::formats
