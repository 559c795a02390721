#include "formats/python/object.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/support/builder.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

using Type = Node::Type;

[[noreturn]] void throw_unexpected(const Value& value, std::string_view wanted) {
  throw Error(fmt::format("it is corrupt: it has {} where {} should be",
                          shortened(describe(value), 80), wanted));
}

// Protocols 0 to 2 carry bytes as text, each byte a code point.
SourcePtr from_latin1_text(const Node& text) {
  constexpr size_t kStep = 65536;
  const SourcePtr utf8 = text.bytes() ? text.bytes() : memory_source(std::string(text.text()));
  uint64_t size = 0;
  for (Cursor cursor(utf8); cursor.left() > 0;) {
    for (const char byte : cursor.bytes(std::min<uint64_t>(cursor.left(), kStep))) {
      size += static_cast<uint8_t>(byte) < 0xC0 ? 1 : 0;
    }
  }
  return streamed(size, [utf8]() -> Stream {
    return [cursor = Cursor(utf8)](MutableBytes out) mutable {
      // A byte takes at least one letter, so this never reads past what `out` can hold.
      unsigned lead = 0;
      for (size_t made = 0; made < out.size();) {
        unsigned invalid = 0;
        for (const char letter : cursor.bytes(std::min(out.size() - made, size_t{kStep}))) {
          const auto code = static_cast<uint8_t>(letter);
          invalid |= code > 0xC3 ? 1 : 0;
          out[made] = static_cast<std::byte>(code | static_cast<unsigned>(lead == 0xC3) << 6U);
          made += static_cast<size_t>(code < 0xC0);
          lead = code;
        }
        if (invalid != 0) throw Error("it has text where bytes should be");
      }
    };
  });
}

const Value* find_in_dict(const Value& value, std::string_view key) {
  const Node* dict = node_of(value, Type::kDict);
  for (size_t i = 0; dict != nullptr && i < dict->items().size(); i += 2) {
    const Node* name = node_of(dict->items()[i], Type::kString);
    if (name != nullptr && name->text() == key) return &dict->items()[i + 1];
  }
  return nullptr;
}

void append_description(const Value& value, size_t depth, std::string& text);

void append_items(const Node& node, std::string_view brackets, size_t depth, std::string& text) {
  constexpr size_t kMostLength = 400;
  constexpr size_t kMostDepth = 6;
  text += brackets.front();
  for (size_t i = 0; i < node.items().size(); ++i) {
    if (i > 0) text += node.type == Type::kDict && i % 2 == 1 ? ": " : ", ";
    if (text.size() > kMostLength || depth > kMostDepth) {
      text += "...";
      break;
    }
    append_description(node.items()[i], depth + 1, text);
  }
  text += brackets.back();
}

void append_node(const Node& node, size_t depth, std::string& text) {
  switch (node.type) {
    case Type::kString:
    case Type::kBytes:
      text += node.bytes() ? bytes_scalar(node.bytes()) : string_scalar(node.text());
      return;
    case Type::kBigInteger:
    case Type::kGlobal:
      text += node.text().size() <= 120 ? std::string(node.text()) : string_scalar(node.text());
      return;
    case Type::kList:
      return append_items(node, "[]", depth, text);
    case Type::kSet:
    case Type::kDict:
      return append_items(node, "{}", depth, text);
    case Type::kTuple:
    case Type::kPersistentId:
      return append_items(node, "()", depth, text);
    case Type::kCall:
    case Type::kInstance:
      text += shortened(global_name(node.items()[kCallable]), 200);
      return append_description(node.items()[kArguments], depth + 1, text);
  }
}

void append_description(const Value& value, size_t depth, std::string& text) {
  if (const Node* node = node_of(value)) {
    append_node(*node, depth, text);
  } else if (const auto* flag = std::get_if<bool>(&value)) {
    text += *flag ? "True" : "False";
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    text += std::to_string(*integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    text += fmt::format("{}", *real);
  } else {
    text += "None";
  }
}

}  // namespace

std::string_view Node::text() const {
  return holding == Holding::kText ? std::string_view(static_cast<char*>(data), size) : "";
}

SourcePtr Node::bytes() const {
  return holding == Holding::kBytes ? *static_cast<SourcePtr*>(data) : nullptr;
}

std::span<Value> Node::items() {
  if (holding == Holding::kGrowingItems) return *static_cast<std::vector<Value>*>(data);
  if (holding == Holding::kFixedItems) return {static_cast<Value*>(data), size};
  return {};
}

Items Node::items() const { return Node(*this).items(); }

void Node::append(Items more) {
  auto& all = *static_cast<std::vector<Value>*>(data);
  all.insert(all.end(), more.begin(), more.end());
}

template <typename T>
T* Heap::copy_of(std::span<const T> originals) {
  if (originals.empty()) return nullptr;
  auto* copies = static_cast<T*>(arena_->allocate(originals.size_bytes(), alignof(T)));
  std::uninitialized_copy(originals.begin(), originals.end(), copies);
  return copies;
}

Node* Heap::add(Type type, Node::Holding holding, size_t size, void* data) {
  check_limit(++count_, kMostObjects, "objects");
  check_limit(size, UINT32_MAX, "items in one object");
  const Node node{type, holding, static_cast<uint32_t>(size), data};
  return copy_of(std::span(&node, 1));
}

Node* Heap::make(Type type, Items items) {
  if (type != Type::kList && type != Type::kSet && type != Type::kDict)
    return add(type, Node::Holding::kFixedItems, items.size(), copy_of(items));
  return add(type, Node::Holding::kGrowingItems, 0,
             &growing_.emplace_back(items.begin(), items.end()));
}

Node* Heap::make_text(Type type, std::string_view text) {
  return add(type, Node::Holding::kText, text.size(), copy_of(std::span(text)));
}

Node* Heap::make_bytes(Type type, SourcePtr bytes) {
  return add(type, Node::Holding::kBytes, 0, &sources_.emplace_back(std::move(bytes)));
}

const Node* node_of(const Value& value) {
  Node* const* node = std::get_if<Node*>(&value);
  return node != nullptr ? *node : nullptr;
}

const Node* node_of(const Value& value, Type type) {
  const Node* node = node_of(value);
  return node != nullptr && node->type == type ? node : nullptr;
}

const Node* call_of(const Value& value) {
  const Node* call = node_of(value, Type::kCall);
  return call != nullptr ? call : node_of(value, Type::kInstance);
}

std::string_view global_name(const Value& value) {
  const Node* node = node_of(value, Type::kGlobal);
  return node != nullptr ? node->text() : "";
}

std::string_view callable_name(const Value& value) {
  const Node* call = call_of(value);
  return call != nullptr ? global_name(call->items()[kCallable]) : "";
}

const Value* find_entry(const Value& value, std::string_view key) {
  const Node* call = call_of(value);
  return call != nullptr ? find_in_state(call->items()[kState], key) : find_in_dict(value, key);
}

const Value* find_in_state(const Value& state, std::string_view key) {
  const Node* parts = node_of(state, Type::kTuple);
  if (parts == nullptr || parts->items().size() != 2) return find_in_dict(state, key);
  const Value* attribute = find_in_dict(parts->items()[0], key);
  return attribute != nullptr ? attribute : find_in_dict(parts->items()[1], key);
}

int64_t as_integer(const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  throw_unexpected(value, "an integer");
}

double as_real(const Value& value) {
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? *real : static_cast<double>(as_integer(value));
}

std::string as_string(const Value& value) {
  const Node* node = node_of(value, Type::kString);
  if (node == nullptr || node->bytes()) throw_unexpected(value, "a name");
  return std::string(node->text());
}

Items as_sequence(const Value& value, size_t least) {
  const Node* node = node_of(value);
  if (node == nullptr || (node->type != Type::kTuple && node->type != Type::kList) ||
      node->items().size() < least) {
    throw_unexpected(value, least > 0 ? "a sequence of " + counted(least, "item") : "a sequence");
  }
  return node->items();
}

Items as_dict(const Value& value) {
  const Node* call = call_of(value);
  if (call != nullptr && is_none(call->items()[kAssigned])) return {};
  const Node* dict = node_of(call != nullptr ? call->items()[kAssigned] : value, Type::kDict);
  if (dict == nullptr) throw_unexpected(value, "a dict");
  return dict->items();
}

Items arguments_of(const Value& call, size_t least) {
  const Node* node = call_of(call);
  if (node == nullptr) throw_unexpected(call, "an object");
  return as_sequence(node->items()[kArguments], least);
}

const Value& entry_of(const Value& value, std::string_view key) {
  const Value* entry = find_entry(value, key);
  if (entry == nullptr) throw_unexpected(value, fmt::format("something with a '{}'", key));
  return *entry;
}

Shape as_integers(const Value& value) {
  const Items items =
      as_sequence(call_of(value) != nullptr ? arguments_of(value, 1).front() : value);
  check_limit(items.size(), kMostAxes, "axes in a shape");
  Shape integers(items.size());
  std::transform(items.begin(), items.end(), integers.begin(), as_integer);
  return integers;
}

Shape as_shape(const Value& value) {
  Shape shape = as_integers(value);
  checked_element_count(shape);
  return shape;
}

SourcePtr as_bytes(const Value& value) {
  const Value* inner = &value;
  if (callable_name(value).ends_with(".bytearray") || callable_name(value).ends_with(".bytes")) {
    if (arguments_of(value).empty()) return memory_source({});
    inner = &arguments_of(value).front();
  }
  if (callable_name(*inner) == "_codecs.encode") {
    const Node* text = node_of(arguments_of(*inner, 1).front(), Type::kString);
    if (text != nullptr) return from_latin1_text(*text);
  }
  // Python 2 has one type for text and bytes.
  const Node* node = node_of(*inner);
  if (node == nullptr || (node->type != Type::kBytes && node->type != Type::kString)) {
    throw_unexpected(value, "bytes");
  }
  return node->bytes() ? node->bytes() : memory_source(std::string(node->text()));
}

bool is_none(const Value& value) { return std::holds_alternative<std::monostate>(value); }

bool is_true(const Value& value) { return value == Value(true) || value == Value(int64_t{1}); }

std::string describe(const Value& value) {
  std::string text;
  append_description(value, 0, text);
  return text;
}

}  // namespace traindiff::formats
