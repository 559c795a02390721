#include "formats/torch/modules.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "base/text.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

// Protocol 2 pickles a set as a call with a list.
std::set<std::string> strings_in_set(const Value* set) {
  std::set<std::string> strings;
  if (set == nullptr) return strings;
  const bool is_call = call_of(*set) != nullptr && !arguments_of(*set).empty();
  const Node* items = node_of(is_call ? arguments_of(*set).front() : *set);
  if (items == nullptr || call_of(is_call ? Value() : *set) != nullptr) return strings;
  for (const Value& item : items->items()) strings.insert(as_string(item));
  return strings;
}

void visit_members(Walker& walker, const Name& name, const Value& members,
                   const std::set<std::string>& not_in_state) {
  const Items entries = as_dict(members);
  for (size_t i = 0; i < entries.size(); i += 2) {
    if (is_none(entries[i + 1])) continue;
    const std::string key = as_string(entries[i]);
    walker.visit(not_in_state.contains(key) ? name.child(key).as_attribute() : name.child(key),
                 entries[i + 1]);
  }
}

// Reads from the archive's source text which members of each class are parameters or buffers.
class ScriptClasses {
 public:
  ScriptClasses(const ZipArchive& archive, std::string root)
      : archive_(archive), root_(std::move(root)) {}

  // Null unless the value is a module.
  const std::set<std::string>* state_members(const Value& value) {
    const std::string type(callable_name(value));
    if (!type.starts_with("__torch__.") ||
        !node_of(call_of(value)->items()[kState], Node::Type::kDict)) {
      return nullptr;
    }
    const std::string scope = type.substr(0, type.rfind('.'));
    if (read_scopes_.insert(scope).second) read_scope(scope);
    const auto found = members_.find(type);
    return found == members_.end() ? nullptr : &found->second;
  }

 private:
  void read_scope(const std::string& scope) {
    std::string path = scope;
    std::replace(path.begin(), path.end(), '.', '/');
    path = root_ + "code/" + path + ".py";
    if (!archive_.contains(path)) return;
    const SourcePtr code = archive_.open(path);
    check_header_size(code->size());
    std::set<std::string>* members = nullptr;
    for (const std::string& line : split(read_start(*code, code->size()), '\n')) {
      constexpr std::string_view kClass = "class ";
      if (line.starts_with(kClass)) {
        const std::string name = line.substr(kClass.size(), line.find('(') - kClass.size());
        members = line.ends_with("(Module):") ? &members_[scope + "." + name] : nullptr;
      } else if (members != nullptr &&
                 (line.starts_with("  __parameters__") || line.starts_with("  __buffers__"))) {
        const std::vector<std::string> parts = split(line, '"');
        for (size_t i = 1; i < parts.size(); i += 2) members->insert(parts[i]);
      }
    }
  }

  const ZipArchive& archive_;
  std::string root_;
  std::set<std::string> read_scopes_;
  std::map<std::string, std::set<std::string>> members_;
};

// LibTorch keys an optimizer's state by the addresses of the parameters, which change with every
// run. They get the numbers that Python's state_dict() would give them.
void visit_optimizer_state(Walker& walker, const Name& name, const Value& state,
                           const Value& groups) {
  std::map<std::string, int64_t> numbers;
  for (int64_t group = 0;; ++group) {
    const Value* members = find_entry(groups, "param_groups/" + std::to_string(group));
    if (members == nullptr) break;
    for (int64_t index = 0;; ++index) {
      const Value* address = find_entry(*members, "params/" + std::to_string(index));
      if (address == nullptr) break;
      numbers.emplace(as_string(*address), numbers.size());
    }
  }
  const Items entries = as_dict(call_of(state)->items()[kState]);
  for (size_t i = 0; i < entries.size(); i += 2) {
    const auto number = numbers.find(as_string(entries[i]));
    const Name parameter =
        number == numbers.end() ? name.child(as_string(entries[i])) : name.child(number->second);
    // The moments are not declared as buffers, yet they are the state that matters.
    const Node* moments = call_of(entries[i + 1]);
    walker.visit(parameter, moments != nullptr ? moments->items()[kState] : entries[i + 1]);
  }
}

}  // namespace

bool interpret_module(Walker& walker, const Name& name, const Value& value) {
  const Node* module = call_of(value);
  if (module == nullptr || !node_of(module->items()[kState], Node::Type::kDict) ||
      !find_entry(value, "_parameters") || !find_entry(value, "_modules")) {
    return false;
  }
  constexpr std::string_view kNotPersistent = "_non_persistent_buffers_set";
  const Items entries = as_dict(module->items()[kState]);
  for (size_t i = 0; i < entries.size(); i += 2) {
    const std::string key = as_string(entries[i]);
    if (key == "_parameters" || key == "_modules") {
      visit_members(walker, name, entries[i + 1], {});
    } else if (key == "_buffers") {
      visit_members(walker, name, entries[i + 1],
                    strings_in_set(find_entry(value, kNotPersistent)));
    } else if (key != kNotPersistent) {
      walker.visit(name.child(key).as_attribute(), entries[i + 1]);
    }
  }
  return true;
}

Walker::Interpreter script_module_interpreter(const ZipArchive& archive, const std::string& root) {
  const auto classes = std::make_shared<ScriptClasses>(archive, root);
  return [classes](Walker& walker, const Name& name, const Value& value) {
    const std::set<std::string>* state_members = classes->state_members(value);
    if (state_members == nullptr) return false;
    const Value* groups = find_entry(value, "param_groups");
    const Items entries = as_dict(call_of(value)->items()[kState]);
    for (size_t i = 0; i < entries.size(); i += 2) {
      const std::string key = as_string(entries[i]);
      const Value& member = entries[i + 1];
      const bool is_module = classes->state_members(member) != nullptr;
      // The addresses of an optimizer's parameters, which change with every run.
      if (key.starts_with("params/") && node_of(member, Node::Type::kString) != nullptr) continue;
      if (is_module && key == "state" && groups != nullptr) {
        visit_optimizer_state(walker, name.child(key), member, *groups);
      } else {
        const bool in_state = is_module || state_members->contains(key);
        walker.visit(in_state ? name.child(key) : name.child(key).as_attribute(), member);
      }
    }
    return true;
  };
}

}  // namespace traindiff::formats
