#include "formats/numpy/pickled_arrays.hpp"

#include <utility>

#include "formats/numpy/numpy_type.hpp"
#include "formats/python/unpickler.hpp"
#include "formats/support/limits.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats {
namespace {

// NumPy 2 moved these from numpy.core to numpy._core.
bool calls_numpy(const Value& value, std::string_view function) {
  const std::string_view callable = callable_name(value);
  return callable.starts_with("numpy.") && callable.substr(callable.rfind('.') + 1) == function;
}

// numpy.dtype(code or class), with the state (version, byte order, subarray, names, fields, size).
NumpyType type_of(const Value& value, uint64_t& fields_left, size_t depth) {
  check_nesting(depth);
  if (!calls_numpy(value, "dtype")) throw Undecodable("its dtype is " + describe(value));
  const Value& code = arguments_of(value, 1).front();
  const std::string_view scalar_class = global_name(code);
  const std::string_view class_name = scalar_class.substr(scalar_class.rfind('.') + 1);
  NumpyType type = class_name == "record"
                       ? NumpyType()
                       : numpy_type(class_name.empty() ? as_string(code) : std::string(class_name));
  const Items state = as_sequence(call_of(value)->items()[kState], 6);
  type.big_endian = as_string(state[1]) == ">";
  if (is_none(state[3])) return type;
  type.size = as_integer(state[5]);
  for (const Value& name : as_sequence(state[3])) {
    if (fields_left-- == 0) throw Undecodable("its records have too many fields");
    const Items entry = as_sequence(entry_of(state[4], as_string(name)), 2);
    NumpyField field{as_string(name), static_cast<uint64_t>(as_integer(entry[1]))};
    const Node* field_type = call_of(entry[0]);
    const Value subarray = field_type ? as_sequence(field_type->items()[kState], 6)[2] : Value();
    if (!is_none(subarray)) field.shape = as_shape(as_sequence(subarray, 2)[1]);
    field.type =
        type_of(is_none(subarray) ? entry[0] : as_sequence(subarray, 2)[0], fields_left, depth + 1);
    type.fields.push_back(std::move(field));
  }
  return type;
}

NumpyType type_of(const Value& value) {
  uint64_t fields_left = 4096;
  return type_of(value, fields_left, 0);
}

// _frombuffer(bytes, dtype, shape, order[, axes]); with the order "K" the axes are then permuted.
NumpyArray array_from_buffer(Items arguments) {
  NumpyArray array{type_of(arguments[1]), as_shape(arguments[2]), as_string(arguments[3]) == "F",
                   as_bytes(arguments[0])};
  if (arguments.size() < 5 || is_none(arguments[4])) return array;
  check_limit(array.type.size, UINT16_MAX, "bytes in an element");
  const Shape stored_shape = std::exchange(array.shape, {});
  const Shape stored_strides = row_major_strides(stored_shape, array.type.size);
  Shape strides;
  for (const int64_t axis : as_integers(arguments[4])) {
    if (static_cast<uint64_t>(axis) >= stored_shape.size())
      throw Error("an array's axes are corrupt");
    array.shape.push_back(stored_shape[axis]);
    strides.push_back(stored_strides[axis]);
  }
  checked_element_count(array.shape);
  array.bytes = strided_view(array.bytes, 0, array.shape, strides, array.type.size);
  return array;
}

// ([version,] shape, dtype, Fortran order, bytes or objects[, mask, fill value]).
Items state_fields(const Value& state) {
  const Items fields = as_sequence(state, 4);
  return fields.subspan(fields.size() > 4 ? 1 : 0);
}

NumpyArray array_from_state(Items state) {
  return {type_of(state[1]), as_shape(state[0]), is_true(state[2]), as_bytes(state[3])};
}

void add_from_state(Walker& walker, const Name& name, const Value& state_tuple, bool is_masked) {
  const Items state = state_fields(state_tuple);
  if (const Node* objects = node_of(state[3], Node::Type::kList)) {
    const bool is_bare = as_shape(state[0]).empty() && objects->items().size() == 1;
    return walker.visit(name, is_bare ? objects->items().front() : state[3]);
  }
  NumpyArray array = array_from_state(state);
  add_numpy_array(walker.builder(), name, array);
  if (state.size() < 5) return;
  if (node_of(state[4], Node::Type::kDict) != nullptr) return walker.visit(name, state[4]);
  if (!is_masked) {  // A subclass appends whatever else it holds.
    for (size_t i = 4; i < state.size(); ++i)
      walker.visit(name.child(static_cast<int64_t>(i) - 4), state[i]);
    return;
  }
  if (!array.type.fields.empty()) throw Undecodable("it is a masked array of records");
  array.type = numpy_type("bool");
  array.bytes = as_bytes(state[4]);
  add_numpy_array(walker.builder(), name.child("mask"), array);
}

}  // namespace

bool interpret_numpy(Walker& walker, const Name& name, const Value& value) {
  const std::string_view callable = callable_name(value);
  if (calls_numpy(value, "_reconstruct") || calls_numpy(value, "_mareconstruct")) {
    add_from_state(walker, name, call_of(value)->items()[kState],
                   calls_numpy(value, "_mareconstruct"));
  } else if (calls_numpy(value, "_frombuffer")) {
    add_numpy_array(walker.builder(), name, array_from_buffer(arguments_of(value, 4)));
  } else if (callable.starts_with("jax") && (callable.ends_with("._reconstruct_array") ||
                                             callable.ends_with(".reconstruct_device_array"))) {
    add_from_state(walker, name, arguments_of(value, 3)[2], /*is_masked=*/false);
  } else if (calls_numpy(value, "scalar")) {
    const Items arguments = arguments_of(value, 2);
    const NumpyType type = type_of(arguments[0]);
    if (type.kind == 'O') return false;
    walker.builder().add_scalar(name, numpy_scalar_text(type, as_bytes(arguments[1])));
  } else if (calls_numpy(value, "dtype")) {
    walker.builder().add_scalar(name, describe(value));
  } else {
    return false;
  }
  return true;
}

void complete_joblib_array(Node& object, Cursor& cursor, Heap& heap) {
  const std::string_view wrapper = global_name(object.items()[kCallable]);
  if (wrapper.ends_with("numpy_pickle.NDArrayWrapper")) {
    // Before version 0.10, joblib wrote each array into a file of its own.
    object.type = Node::Type::kPersistentId;
    object.items()[0] = entry_of(object.items()[kState], "filename");
    return;
  }
  if (!wrapper.ends_with("numpy_pickle.NumpyArrayWrapper")) return;
  const Value state = std::exchange(object.items()[kState], {});
  const Value dtype = entry_of(state, "dtype");
  const Value shape = entry_of(state, "shape");
  const NumpyType type = type_of(dtype);
  if (type.kind == 'O') {
    object.items()[kState] = unpickle(cursor, heap).root;
    return;
  }
  const Value* alignment = find_entry(state, "numpy_array_alignment_bytes");
  if (alignment != nullptr && !is_none(*alignment)) cursor.skip(cursor.number<uint8_t>());
  const SourcePtr bytes = cursor.take(checked_product(element_count(as_shape(shape)), type.size));
  object.type = Node::Type::kCall;
  object.items()[kCallable] = heap.make_text(Node::Type::kGlobal, "numpy._frombuffer");
  object.items()[kArguments] = heap.make(
      Node::Type::kTuple,
      {heap.make_bytes(Node::Type::kBytes, bytes), dtype, shape, entry_of(state, "order")});
}

}  // namespace traindiff::formats
