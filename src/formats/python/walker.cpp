#include "formats/python/walker.hpp"

#include <algorithm>

#include <fmt/core.h>
#include "base/text.hpp"
#include "formats/embedded.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

using Type = Node::Type;

// Past this, plain values are one scalar, and a shared part without tensors is listed once.
constexpr size_t kMostListedItems = 32;

// `describe` would cut a longer call short.
constexpr size_t kMostDescribedArguments = 3;

// No format fits an array into fewer.
constexpr uint64_t kLeastArrayBytes = 12;

bool is_atom(const Value& value) {
  const Node* node = node_of(value);
  if (node != nullptr && node->type == Type::kBytes)
    return node->bytes()->size() < kLeastArrayBytes;
  return node == nullptr || node->type <= Type::kGlobal;
}

bool all_atoms(Items values) { return std::all_of(values.begin(), values.end(), is_atom); }

std::string summary_of_atoms(Items values, bool ordered) {
  std::vector<std::string> texts(values.size());
  std::transform(values.begin(), values.end(), texts.begin(), describe);
  if (!ordered) std::sort(texts.begin(), texts.end());
  return summarised(counted(values.size(), "value"), digest_of_text(joined(texts, ",")));
}

Name child_for_key(const Name& name, const Value& key, size_t position) {
  if (const auto* integer = std::get_if<int64_t>(&key)) return name.child(*integer);
  if (const Node* text = node_of(key, Type::kString); text != nullptr && !text->bytes()) {
    return name.child(text->text());
  }
  // A key that is an object, as in an optimizer's state, has no name that lasts between runs.
  const Node* call = call_of(key);
  if (call != nullptr && (!all_atoms(arguments_of(key)) || !is_none(call->items()[kState]))) {
    return name.child(static_cast<int64_t>(position));
  }
  return name.child(describe(key));
}

// A time is spelled out, so that it can be known for one.
std::string text_of_call(const Value& call) {
  constexpr size_t kDateBytes = 10;
  const Node* packed = node_of(arguments_of(call).front(), Type::kBytes);
  if (callable_name(call) != "datetime.datetime" || packed == nullptr ||
      packed->bytes()->size() != kDateBytes)
    return describe(call);
  const std::string bytes = read_start(*packed->bytes(), kDateBytes);
  const auto at = [&](size_t i) { return unsigned{static_cast<uint8_t>(bytes[i])}; };
  return fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:06}", at(0) << 8U | at(1), at(2), at(3),
                     at(4), at(5), at(6), at(7) << 16U | at(8) << 8U | at(9));
}

// Which activation or which estimator was chosen shows in nothing else. The outermost class is left
// out, since it may be a wrapper, and so are those that only hold items.
void add_class(CheckpointBuilder& builder, const Name& name, const Value& value) {
  const Node* object = node_of(value, Type::kInstance);
  if (object == nullptr || name.text.empty() || !is_none(object->items()[kAssigned]) ||
      !is_none(object->items()[kAppended]))
    return;
  const std::string_view type = callable_name(value);
  if (!type.starts_with("__torch__.") && !type.starts_with("joblib."))
    builder.add_scalar(name.child("__class__"), std::string(type.substr(type.rfind('.') + 1)));
}

bool is_plain_container(const Value& value) {
  const Node* node = node_of(value);
  return node != nullptr && node->type >= Type::kTuple && node->type <= Type::kDict;
}

}  // namespace

void Walker::visit(const Name& name, const Value& value) {
  check_limit(++visits_, kMostObjects, "objects, counting each use of a shared one");
  if (is_atom(value)) return builder_.add_scalar(name, describe(value));
  const Node* node = node_of(value);
  if (barren_.contains(node) || std::find(path_.begin(), path_.end(), node) != path_.end()) return;

  path_.push_back(node);
  check_nesting(path_.size());
  const uint64_t visits_before = visits_;
  const size_t tensors_before = builder_.tensor_count();
  add_class(builder_, name, value);
  if (!interpret(name, value)) visit_node(name, value);
  if (builder_.tensor_count() == tensors_before && visits_ - visits_before > kMostListedItems) {
    barren_.insert(node);
  }
  path_.pop_back();
}

bool Walker::interpret(const Name& name, const Value& value) try {
  return std::any_of(interpreters_.begin(), interpreters_.end(),
                     [&](const Interpreter& each) { return each(*this, name, value); });
} catch (const Undecodable& reason) {
  builder_.add_unreadable(name, reason.what());
  return true;
}

void Walker::visit_items(const Name& name, Items items) {
  if (items.size() > kMostListedItems && all_atoms(items)) {
    visits_ += kMostListedItems + 1;
    return builder_.add_scalar(name, summary_of_atoms(items, true));
  }
  if (items.empty()) builder_.add_scalar(name, "[]");
  for (size_t i = 0; i < items.size(); ++i) visit(name.child(static_cast<int64_t>(i)), items[i]);
}

void Walker::visit_entries(const Name& name, Items entries) {
  for (size_t i = 0; i < entries.size(); i += 2) {
    visit(child_for_key(name, entries[i], i / 2), entries[i + 1]);
  }
}

void Walker::visit_node(const Name& name, const Value& value) {
  const Node& node = *node_of(value);
  if (node.type == Type::kBytes || callable_name(value) == "_codecs.encode") {
    visits_ += kMostListedItems + 1;
    add_embedded_bytes(builder_, name, as_bytes(value));
  } else if (node.type == Type::kSet && all_atoms(node.items())) {
    visits_ += node.items().size();
    builder_.add_scalar(name, summary_of_atoms(node.items(), false));
  } else if (node.type == Type::kDict) {
    visit_entries(name, node.items());
  } else if (is_plain_container(value)) {
    visit_items(name, node.items());
  } else if (node.type == Type::kPersistentId) {
    builder_.add_unreadable(name,
                            "it is stored outside the pickle, as " + describe(node.items()[0]));
  } else {
    visit_object(name, value);
  }
}

void Walker::visit_object(const Name& name, const Value& value) {
  const Node& object = *node_of(value);
  const bool only_arguments =
      std::all_of(object.items().begin() + kState, object.items().end(), is_none);
  const Items arguments = arguments_of(value);
  if (only_arguments && callable_name(value).starts_with("pathlib.") && all_atoms(arguments)) {
    fs::path path;
    for (const Value& part : arguments)
      path /= node_of(part, Type::kString) ? as_string(part) : describe(part);
    return builder_.add_scalar(name, string_scalar(path.native()));
  }
  if (only_arguments && !arguments.empty() && arguments.size() <= kMostDescribedArguments &&
      all_atoms(arguments)) {
    return builder_.add_scalar(name, text_of_call(value));
  }
  // The callable may itself be made in the pickle, and hold tensors.
  if (call_of(object.items()[kCallable]) != nullptr) {
    visit(name, object.items()[kCallable]);
  }
  visit_arguments(name, value);
  if (!is_none(object.items()[kAppended])) visit(name, object.items()[kAppended]);
  if (!is_none(object.items()[kAssigned])) visit(name, object.items()[kAssigned]);
  visit_state(name, value);
}

void Walker::visit_arguments(const Name& name, const Value& value) {
  const Items arguments = arguments_of(value);
  const std::string_view callable = callable_name(value);
  if (callable.ends_with("._reconstructor") && arguments.size() == 3) {
    if (!is_none(arguments[2])) visit(name, arguments[2]);
    return;
  }
  if (callable == "torch.jit._pickle.restore_type_tag" && !arguments.empty()) {
    return visit(name, arguments.front());
  }
  // FrozenDict({...}), a converted array and the like only wrap their argument; a named tuple is an
  // instance.
  if (node_of(value, Type::kCall) == nullptr || arguments.size() != 1 ||
      is_atom(arguments.front())) {
    if (!arguments.empty()) visit_items(name, arguments);
  } else if ((callable.ends_with(".set") || callable.ends_with(".frozenset")) &&
             is_plain_container(arguments.front())) {
    Node set = *node_of(arguments.front());
    set.type = Type::kSet;
    visit_node(name, &set);
  } else {
    visit(name, arguments.front());
  }
}

void Walker::visit_state(const Name& name, const Value& value) {
  const Node& object = *node_of(value);
  const Value& state = object.items()[kState];
  if (is_none(state)) return;
  if (const Node* dict = node_of(state, Type::kDict); dict && !is_none(object.items()[kAssigned])) {
    // A dict that also shows its entries as attributes holds them once. A state_dict's own
    // attribute, _metadata, says nothing about the run.
    for (size_t i = 0; i < dict->items().size(); i += 2) {
      const Node* key = node_of(dict->items()[i], Type::kString);
      const Value* entry = key ? find_entry(object.items()[kAssigned], key->text()) : nullptr;
      if ((entry && *entry == dict->items()[i + 1]) || (key && key->text() == "_metadata"))
        continue;
      visit(child_for_key(name, dict->items()[i], i / 2), dict->items()[i + 1]);
    }
    return;
  }
  // An object with __slots__ has the state (its dict or None, its slots).
  const Node* pair = node_of(state, Type::kTuple);
  if (pair == nullptr || pair->items().size() != 2 || !node_of(pair->items()[1], Type::kDict) ||
      !(is_none(pair->items()[0]) || node_of(pair->items()[0], Type::kDict))) {
    return visit(name, state);
  }
  for (const Value& part : pair->items()) {
    if (!is_none(part)) visit(name, part);
  }
}

}  // namespace traindiff::formats
