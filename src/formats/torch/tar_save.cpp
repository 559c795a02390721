// "storages" and "tensors" each hold a count, then a pickled key and raw numbers for each entry.
// The persistent ids in "pickle" are those keys.
#include "formats/torch/tar_save.hpp"

#include <algorithm>
#include <map>

#include "formats/numpy/pickled_arrays.hpp"
#include "formats/support/limits.hpp"
#include "formats/torch/modules.hpp"
#include "formats/torch/tensors.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats {
namespace {

SourcePtr content_named(const std::vector<Member>& members, std::string_view name) {
  const auto found = std::find_if(members.begin(), members.end(),
                                  [&](const Member& each) { return each.name == name; });
  return found != members.end() ? found->content : nullptr;
}

// A key is an address: an integer, or its digits.
std::string key_of(const Value& value) {
  return node_of(value, Node::Type::kString) != nullptr ? as_string(value) : describe(value);
}

class TarSaveReader {
 public:
  void read(const std::vector<Member>& members, CheckpointBuilder& builder) && {
    read_storages(Cursor(content_named(members, "storages")));
    read_tensors(Cursor(content_named(members, "tensors")));
    Cursor cursor(content_named(members, "pickle"));
    const auto interpret_key = [&](Walker& /*walker*/, const Name& name, const Value& value) {
      const Node* id = node_of(value, Node::Type::kPersistentId);
      const auto found = id != nullptr ? arrays_.find(key_of(id->items()[0])) : arrays_.end();
      if (found != arrays_.end()) builder.add_tensor(name, [&] { return found->second; });
      return found != arrays_.end();
    };
    const Storages none;
    Walker(builder, {interpret_key, tensor_interpreter(none), interpret_numpy, interpret_module})
        .visit({}, next(cursor));
  }

 private:
  using Arrays = std::map<std::string, Array>;

  Value next(Cursor& cursor) { return unpickle(cursor, heap_).root; }

  static const Array& storage_in(const Arrays& storages, const Value& key) {
    const auto found = storages.find(key_of(key));
    if (found == storages.end()) throw Error("it is corrupt: a tensor's storage is missing");
    return found->second;
  }

  void read_storages(Cursor cursor) {
    for (int64_t left = as_integer(next(cursor)); left > 0; --left) {
      const Items entry = as_sequence(next(cursor), 3);
      const DType dtype = dtype_of_storage_type(entry[2]).value_or(DType::kUInt8);
      const auto count = cursor.number<int64_t>();
      arrays_[key_of(entry[0])] = {
          dtype, {count}, cursor.take(checked_product(count, dtype_size(dtype)))};
    }
    const Arrays roots = arrays_;
    for (const Value& each : as_sequence(next(cursor))) {
      const Items view = as_sequence(each, 4);
      const Array& whole = storage_in(roots, view[1]);
      const uint64_t size = dtype_size(whole.dtype);
      arrays_[key_of(view[0])] = {whole.dtype,
                                  {as_integer(view[3])},
                                  slice(whole.values, checked_product(as_integer(view[2]), size),
                                        checked_product(as_integer(view[3]), size))};
    }
  }

  void read_tensors(Cursor cursor) {
    const Arrays storages = arrays_;
    for (int64_t left = as_integer(next(cursor)); left > 0; --left) {
      const Items entry = as_sequence(next(cursor), 3);
      const Array& storage = storage_in(storages, entry[1]);
      const uint64_t size = dtype_size(storage.dtype);
      const auto axes = cursor.number<uint32_t>();
      check_limit(axes, kMostAxes, "axes in a shape");
      cursor.skip(4);
      Shape shape(axes);
      Shape strides(axes);
      for (int64_t& extent : shape) extent = cursor.number<int64_t>();
      for (int64_t& stride : strides)
        stride = static_cast<int64_t>(checked_product(cursor.number<int64_t>(), size));
      checked_element_count(shape);
      const uint64_t offset = checked_product(cursor.number<int64_t>(), size);
      arrays_[key_of(entry[0])] = {storage.dtype, shape,
                                   strided_view(storage.values, offset, shape, strides, size)};
    }
  }

  Heap heap_;
  Arrays arrays_;  // the storages and the tensors, by their keys
};

}  // namespace

bool is_tar_save(const std::vector<Member>& members) {
  return members.size() == 4 && content_named(members, "sys_info") &&
         content_named(members, "pickle") && content_named(members, "tensors") &&
         content_named(members, "storages");
}

void read_tar_save(const std::vector<Member>& members, CheckpointBuilder& builder) {
  TarSaveReader().read(members, builder);
}

}  // namespace traindiff::formats
