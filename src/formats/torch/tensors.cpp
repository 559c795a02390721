// Follows the _rebuild functions of torch._utils, which pickles name to make their tensors.
#include "formats/torch/tensors.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/support/limits.hpp"
#include "formats/support/recode.hpp"
#include "formats/support/sparse.hpp"
#include "formats/torch/quantized.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats {
namespace {

// A _rebuild function and its arguments, with the wrappers around it taken off.
struct Recipe {
  std::string_view function;
  Items arguments;
  std::vector<Value> states;  // the Python attributes that the wrappers would set

  const Value& argument(size_t index) const {
    if (index < arguments.size()) return arguments[index];
    throw Error(fmt::format("it is corrupt: {} lacks an argument", function));
  }
};

std::string_view rebuild_function(std::string_view global) {
  const size_t start = global.rfind("._rebuild_");
  const bool is_ours = global.starts_with("torch._utils.") ||
                       global.starts_with("torch._tensor.") || global.starts_with("torch.tensor.");
  return is_ours && start != std::string_view::npos ? global.substr(start + 1) : "";
}

Recipe recipe_of(const Value& tensor) {
  Recipe recipe{rebuild_function(callable_name(tensor)), arguments_of(tensor)};
  for (size_t depth = 0;; ++depth) {
    check_nesting(depth);
    const bool is_subclass = recipe.function.starts_with("_rebuild_from_type");
    if (!is_subclass && !recipe.function.starts_with("_rebuild_parameter")) return recipe;
    if (recipe.arguments.size() > 3) recipe.states.push_back(recipe.argument(3));
    const Value& inner = recipe.argument(0);
    recipe.arguments = is_subclass ? as_sequence(recipe.argument(2)) : arguments_of(inner);
    recipe.function = rebuild_function(is_subclass ? global_name(inner) : callable_name(inner));
  }
}

// The arguments start with (storage, offset, size, stride), counted in elements.
Array view_of(const Recipe& recipe, const Storage& storage, DType dtype) {
  const uint64_t size = dtype_size(dtype);
  const Shape shape = as_shape(recipe.argument(2));
  Shape strides = as_integers(recipe.argument(3));
  for (int64_t& stride : strides) stride = static_cast<int64_t>(checked_product(stride, size));
  const uint64_t offset = checked_product(as_integer(recipe.argument(1)), size);
  SourcePtr values = strided_view(storage.bytes, offset, shape, strides, size);
  return {dtype, shape, storage.big_endian ? from_big_endian(values, dtype) : values};
}

// A view can be lazily conjugated or negated; either only flips sign bits.
void apply_flags(const Value& flags, Array& array) {
  const auto is_set = [&](std::string_view flag) {
    const Value* value = find_entry(flags, flag);
    return value != nullptr && is_true(*value);
  };
  const Encoding& encoding = encoding_of(array.dtype);
  const bool negate_real = is_set("neg");
  const bool negate_last = encoding.parts == 2 ? negate_real != is_set("conj") : negate_real;
  if (!negate_real && !negate_last) return;
  if (encoding.family != Encoding::kIeee) throw Undecodable("it is a negated view of integers");
  const size_t size = dtype_size(array.dtype);
  std::vector<std::byte> signs(size);
  if (negate_real) signs[size / encoding.parts - 1] = std::byte{0x80};
  if (negate_last) signs.back() = std::byte{0x80};
  array.values = converted(array.values, size, size, [signs](Bytes in, MutableBytes out, uint64_t) {
    for (size_t i = 0; i < in.size(); ++i) out[i] = in[i] ^ signs[i % signs.size()];
  });
}

Array dense_array(const Recipe& recipe, const Storages& storages) {
  const Storage storage = storage_of(recipe.argument(0), storages);
  const bool names_dtype = recipe.function == "_rebuild_tensor_v3";
  if (!names_dtype && !storage.dtype) throw Undecodable("its dtype is not recorded");
  Array array = view_of(
      recipe, storage, names_dtype ? torch_dtype(global_name(recipe.argument(6))) : *storage.dtype);
  if (const size_t flags = names_dtype ? 7 : 6; flags < recipe.arguments.size()) {
    apply_flags(recipe.argument(flags), array);
  }
  // float4_e2m1fn_x2 counts pairs; safetensors and ONNX count the numbers, and so do we.
  if (array.dtype == DType::kFloat4E2M1FN) {
    if (array.shape.empty()) array.shape = {1};
    array.shape.back() *= 2;
    array.values = unpacked(array.values, 4, element_count(array.shape));
  }
  return array;
}

bool is_dense(const Recipe& recipe) {
  return recipe.function == "_rebuild_tensor" || recipe.function == "_rebuild_tensor_v2" ||
         recipe.function == "_rebuild_tensor_v3";
}

// A tensor that is read into memory, as a part of another, cannot be larger than its storage.
Array part_array(const Value& tensor, const Storages& storages) {
  const Recipe recipe = recipe_of(tensor);
  if (!is_dense(recipe)) throw Undecodable("a part of it is " + describe(tensor));
  Array array = dense_array(recipe, storages);
  constexpr uint64_t kMostExpandedBytes = uint64_t{16} << 20U;
  if (array.values->size() > kMostExpandedBytes &&
      array.values->size() > storage_of(recipe.argument(0), storages).bytes->size()) {
    throw Undecodable("a large part of it is an expanded view");
  }
  return array;
}

// The fifth argument is (scheme, scale, zero point), or (scheme, scales, zero points, axis).
Array quantized_array(const Recipe& recipe, const Storages& storages) {
  Storage storage = storage_of(recipe.argument(0), storages);
  const DType dtype = storage.dtype.value_or(DType::kUInt8);
  if (const int bits = encoding_of(dtype).bits; bits < 8) {
    storage.bytes = unpacked(storage.bytes, bits, storage.bytes->size() * 8 / bits);
  }
  const Items parameters = as_sequence(recipe.argument(4), 3);
  const auto numbers = [&](const Value& value) {
    if (call_of(value) != nullptr) return reals_of(part_array(value, storages));
    std::vector<double> reals;
    if (node_of(value) == nullptr) return std::vector{as_real(value)};
    for (const Value& item : as_sequence(value)) reals.push_back(as_real(item));
    return reals;
  };
  Quantization quantization{numbers(parameters[1]), numbers(parameters[2])};
  if (parameters.size() > 3) quantization.axis = as_integer(parameters[3]);
  return dequantized(view_of(recipe, storage, dtype), std::move(quantization));
}

// (layout, (indices, values, size[, coalesced])) or (layout, (compressed, plain, values, size)).
Array sparse_array(const Recipe& recipe, const Storages& storages) {
  const Value& layout_value = recipe.argument(0);
  const std::string layout = call_of(layout_value) != nullptr
                                 ? as_string(arguments_of(layout_value, 1).front())
                                 : std::string(global_name(layout_value));
  const bool is_coo = layout == "torch.sparse_coo";
  const Items data = as_sequence(recipe.argument(1), is_coo ? 3 : 4);
  const auto part = [&](size_t index) { return part_array(data[index], storages); };
  if (is_coo) return dense_from_coordinates(part(0), part(1), as_integers(data[2]));
  for (const char* known : {"csr", "csc", "bsr", "bsc"}) {
    if (layout != std::string("torch.sparse_") + known) continue;
    return dense_from_compressed({part(0), part(1), part(2), known[0] == 'b', known[2] == 'c'},
                                 as_integers(data[3]));
  }
  throw Undecodable(fmt::format("its layout {} is unknown", layout));
}

Array array_of(const Recipe& recipe, const Storages& storages) {
  if (is_dense(recipe)) return dense_array(recipe, storages);
  if (recipe.function == "_rebuild_qtensor") return quantized_array(recipe, storages);
  if (recipe.function == "_rebuild_sparse_tensor") return sparse_array(recipe, storages);
  if (recipe.function == "_rebuild_meta_tensor_no_storage") {
    throw Undecodable("it was saved on the meta device, without values");
  }
  throw Undecodable(fmt::format("it is made by {}, which is unknown",
                                recipe.function.empty() ? "a function" : recipe.function));
}

Array storage_array(const Value& value, const Storages& storages) {
  const Storage storage = storage_of(value, storages);
  const DType dtype = storage.dtype.value_or(DType::kUInt8);
  return {dtype,
          {static_cast<int64_t>(storage.bytes->size() / dtype_size(dtype))},
          storage.big_endian ? from_big_endian(storage.bytes, dtype) : storage.bytes};
}

void visit_state(Walker& walker, const Name& name, const Value& state) {
  const Node* with_slots = node_of(state, Node::Type::kTuple);
  for (const Value& part : with_slots != nullptr ? with_slots->items() : Items(&state, 1)) {
    if (!is_none(part)) walker.visit(name, part);
  }
}

void visit_tensor(Walker& walker, const Name& name, const Value& tensor, const Storages& storages) {
  CheckpointBuilder& builder = walker.builder();
  const Recipe recipe = recipe_of(tensor);
  const size_t tensors_before = builder.tensor_count();
  // DTensor and the like have no values of their own: the tensors in their state are the content.
  const bool is_wrapper = recipe.function == "_rebuild_wrapper_subclass";
  if (recipe.function.starts_with("_rebuild_device_tensor_from_") ||
      recipe.function == "_rebuild_xla_tensor") {
    walker.visit(name, recipe.argument(0));
  } else if (recipe.function == "_rebuild_nested_tensor") {
    walker.visit(name.child("values"), recipe.argument(0));
    walker.visit(name.child("sizes"), recipe.argument(1));
    walker.visit(name.child("strides"), recipe.argument(2));
    walker.visit(name.child("offsets"), recipe.argument(3));
  } else if (recipe.function.empty()) {
    walker.visit_items(name, recipe.arguments);  // a subclass with its own way to be rebuilt
  } else if (!is_wrapper) {
    builder.add_tensor(name, [&] { return array_of(recipe, storages); });
  }
  for (const Value& state : recipe.states) {
    if (const Value* shard = is_wrapper ? find_in_state(state, "_local_tensor") : nullptr) {
      walker.visit(name, *shard);
    } else {
      visit_state(walker, is_wrapper ? name : name.as_attribute(), state);
    }
  }
  if (builder.tensor_count() == tensors_before) {
    builder.add_unreadable(name, "it is a tensor subclass that was saved without values");
  }
}

}  // namespace

Array torch_array(const Value& tensor, const Storages& storages) {
  return array_of(recipe_of(tensor), storages);
}

Walker::Interpreter tensor_interpreter(const Storages& storages) {
  return [&storages](Walker& walker, const Name& name, const Value& value) {
    if (!rebuild_function(callable_name(value)).empty()) {
      visit_tensor(walker, name, value, storages);
    } else if (is_storage(value)) {
      walker.builder().add_tensor(name, [&] { return storage_array(value, storages); });
    } else if (callable_name(value) == "torch.nn.parameter.Parameter" &&
               !arguments_of(value).empty()) {
      walker.visit(name, arguments_of(value).front());  // as PyTorch 0.4 wrote it
    } else {
      return false;
    }
    return true;
  };
}

}  // namespace traindiff::formats
