// A MessagePack tree in which an array is an extension value. The MessagePack libraries want their
// whole input in memory; this reader leaves the arrays in the file.
#include "formats/flax.hpp"

#include <fmt/core.h>

#include <bit>

#include "formats/numpy/numpy_type.hpp"
#include "formats/python/walker.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

using Type = Node::Type;

constexpr std::string_view kArray = "flax.ndarray";
constexpr std::string_view kScalar = "flax.npscalar";
constexpr std::string_view kChunkedMark = "__msgpack_chunked_array__";

class Unpacker {
 public:
  Unpacker(const SourcePtr& source, Heap& heap) : cursor_(source), heap_(heap) {}

  Value whole(size_t depth) && {
    const Value result = value(depth);
    if (cursor_.left() > 0) throw Error("its MessagePack tree ends before the data does");
    return result;
  }

 private:
  Value value(size_t depth) {
    check_nesting(depth);
    const auto tag = cursor_.number<uint8_t>();
    if (tag < 0x80 || tag >= 0xE0) return int64_t{static_cast<int8_t>(tag)};
    if (tag < 0x90) return container(Type::kDict, 2 * (tag & 15U), depth);
    if (tag < 0xA0) return container(Type::kList, tag & 15U, depth);
    if (tag < 0xC0) return string(tag & 31U);
    if (tag == 0xC0) return {};
    if (tag == 0xC1) throw Error("its MessagePack tree is corrupt");
    if (tag < 0xC4) return tag == 0xC3;
    if (tag < 0xC7) return heap_.make_bytes(Type::kBytes, cursor_.take(number(tag - 0xC4)));
    if (tag < 0xCA) return extension(number(tag - 0xC7), depth);
    if (tag == 0xCA) return double{std::bit_cast<float>(static_cast<uint32_t>(number(2)))};
    if (tag == 0xCB) return std::bit_cast<double>(number(3));
    if (tag < 0xD0) return static_cast<int64_t>(number(tag - 0xCC));
    if (tag < 0xD4) return signed_number(tag - 0xD0);
    if (tag < 0xD9) return extension(1U << (tag - 0xD4), depth);
    if (tag < 0xDC) return string(number(tag - 0xD9));
    if (tag < 0xDE) return container(Type::kList, number(tag - 0xDB), depth);
    return container(Type::kDict, 2 * number(tag - 0xDD), depth);
  }

  uint64_t number(int log2_size) { return cursor_.big_endian(size_t{1} << log2_size); }

  int64_t signed_number(int log2_size) {
    const int unused = 64 - (8 << log2_size);
    return static_cast<int64_t>(number(log2_size) << unused) >> unused;
  }

  Value string(uint64_t size) { return heap_.make_text(Type::kString, cursor_.bytes(size)); }

  Value container(Type type, uint64_t count, size_t depth) {
    check_limit(count, kMostObjects, "items in one container");
    std::vector<Value> items;
    for (uint64_t i = 0; i < count; ++i) items.push_back(value(depth + 1));
    return heap_.make(type, items);
  }

  // 1 is an array and 3 a NumPy scalar, both as (shape, dtype, bytes); 2 is a complex number.
  Value extension(uint64_t size, size_t depth) {
    const auto code = cursor_.number<uint8_t>();
    const SourcePtr content = cursor_.take(size);
    if (code < 1 || code > 3) {
      return heap_.make(
          Type::kPersistentId,
          {heap_.make_text(Type::kGlobal, fmt::format("MessagePack extension {}", code))});
    }
    const Value parts = Unpacker(content, heap_).whole(depth + 1);
    if (code == 2) return parts;
    const Value type = heap_.make_text(Type::kGlobal, code == 1 ? kArray : kScalar);
    return heap_.make(Type::kCall,
                      {type, heap_.make(Type::kTuple, as_sequence(parts, 3)), {}, {}, {}});
  }

  Cursor cursor_;
  Heap& heap_;
};

NumpyArray array_of(const Value& value) {
  const Items parts = arguments_of(value, 3);
  const std::string dtype = as_string(parts[1]);
  const SourcePtr bytes = as_bytes(parts[2]);
  if (dtype.starts_with("str") || dtype.starts_with("bytes"))
    return {{'S', bytes->size()}, {}, false, bytes};
  return {numpy_type(dtype), as_shape(parts[0]), false, bytes};
}

// An array of over 1 GiB is stored flat and in chunks; tuples are dicts with the keys "0", "1"...
NumpyArray joined_array(const Value& value) {
  NumpyArray whole;
  const Value& shape = entry_of(value, "shape");
  check_limit(as_dict(shape).size() / 2, kMostAxes, "axes in a shape");
  for (size_t i = 0; i < as_dict(shape).size() / 2; ++i) {
    whole.shape.push_back(as_integer(entry_of(shape, std::to_string(i))));
  }
  const Value& chunks = entry_of(value, "chunks");
  std::vector<SourcePtr> parts;
  for (size_t i = 0; i < as_dict(chunks).size() / 2; ++i) {
    const NumpyArray chunk = array_of(entry_of(chunks, std::to_string(i)));
    if (i > 0 && chunk.type.dtype != whole.type.dtype)
      throw Error("an array's chunks differ in type");
    whole.type = chunk.type;
    parts.push_back(chunk.bytes);
  }
  whole.bytes = concatenate(std::move(parts));
  return whole;
}

bool interpret_flax(Walker& walker, const Name& name, const Value& value) {
  if (callable_name(value) == kArray) {
    add_numpy_array(walker.builder(), name, array_of(value));
  } else if (callable_name(value) == kScalar) {
    const NumpyArray scalar = array_of(value);
    walker.builder().add_scalar(name, numpy_scalar_text(scalar.type, scalar.bytes));
  } else if (find_entry(value, kChunkedMark) != nullptr) {
    add_numpy_array(walker.builder(), name, joined_array(value));
  } else {
    return false;
  }
  return true;
}

}  // namespace

// A dict whose first key is a string or a small number, a list of those, or one bare array.
bool looks_like_flax(std::string_view head) {
  if (head.size() < 8) return false;
  const auto at = [&](size_t i) { return static_cast<uint8_t>(head[i]); };
  const auto is_key = [](uint8_t tag) {
    return tag < 16 || (tag >= 0xA0 && tag < 0xC0) || tag == 0xD9 || tag == 0xDA;
  };
  const auto is_extension = [](uint8_t tag) { return (tag >= 0xC7 && tag <= 0xC9) || tag == 0xD8; };
  if (at(0) > 0x80 && at(0) < 0x90) return is_key(at(1));
  if (at(0) > 0x90 && at(0) < 0xA0) return is_extension(at(1)) || (at(1) >= 0x80 && at(1) < 0xA0);
  if (at(0) == 0xDE || at(0) == 0xDF) return is_key(at(at(0) == 0xDE ? 3 : 5));
  return is_extension(at(0));
}

void read_flax(const SourcePtr& file, CheckpointBuilder& builder) {
  Heap heap;
  Walker(builder, {interpret_flax}).visit({}, Unpacker(file, heap).whole(0));
}

}  // namespace traindiff::formats
