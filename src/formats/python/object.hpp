#pragma once

#include <cstdint>
#include <deque>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensor/dtype.hpp"
#include "tensor/source.hpp"

// Python objects as inert data. A call is recorded and never made.
namespace traindiff::formats {

struct Node;

// None, a bool, an int, a float, or anything else.
using Value = std::variant<std::monostate, bool, int64_t, double, Node*>;

using Items = std::span<const Value>;

// A checkpoint of many tensors has a million of these, so each is two words, and a Heap holds what
// they point to.
struct Node {
  enum class Type : uint8_t {
    kString,      // in `text`; or, if it is long, as UTF-8 in `bytes`
    kBytes,       // in `bytes`
    kBigInteger,  // its digits in `text`
    kGlobal,      // "module.name" in `text`
    kTuple,
    kList,
    kSet,
    kDict,          // `items` alternates keys and values
    kCall,          // `items` is indexed by CallPart
    kInstance,      // the same, where the arguments go to __new__
    kPersistentId,  // `items` holds the id
  };
  enum class Holding : uint8_t { kText, kBytes, kFixedItems, kGrowingItems };

  // Each is empty where the node holds something else.
  std::string_view text() const;
  SourcePtr bytes() const;
  std::span<Value> items();
  Items items() const;

  // For a list, a set or a dict.
  void append(Items more);

  Type type;
  Holding holding;
  uint32_t size;
  void* data;
};

// What a pickle did to an object after making it is None where it did nothing.
enum CallPart : uint8_t { kCallable, kArguments, kState, kAppended, kAssigned };

// Owns the nodes, which may form cycles.
class Heap {
 public:
  Node* make(Node::Type type, Items items = {});
  Node* make(Node::Type type, std::initializer_list<Value> items) {
    return make(type, Items(items.begin(), items.size()));
  }
  Node* make_text(Node::Type type, std::string_view text);
  Node* make_bytes(Node::Type type, SourcePtr bytes);

 private:
  Node* add(Node::Type type, Node::Holding holding, size_t size, void* data);

  template <typename T>
  T* copy_of(std::span<const T> originals);

  std::unique_ptr<std::pmr::monotonic_buffer_resource> arena_ =
      std::make_unique<std::pmr::monotonic_buffer_resource>();
  std::deque<std::vector<Value>> growing_;
  std::deque<SourcePtr> sources_;
  uint64_t count_ = 0;
};

// Each returns null or an empty name if the value is of another type.
const Node* node_of(const Value& value);
const Node* node_of(const Value& value, Node::Type type);
const Node* call_of(const Value& value);
std::string_view global_name(const Value& value);
std::string_view callable_name(const Value& value);
// A dict's entry with a string key, or an object's attribute.
const Value* find_entry(const Value& value, std::string_view key);
// The state of an object is its dict, or the pair of that and its slots.
const Value* find_in_state(const Value& state, std::string_view key);

// Each throws an Error if the value is of another type.
int64_t as_integer(const Value& value);
double as_real(const Value& value);
std::string as_string(const Value& value);
Items as_sequence(const Value& value, size_t least = 0);
Items as_dict(const Value& value);
Items arguments_of(const Value& call, size_t least = 0);
const Value& entry_of(const Value& value, std::string_view key);
Shape as_integers(const Value& value);  // a tuple, a list or a torch.Size
Shape as_shape(const Value& value);     // the same, within the limits
SourcePtr as_bytes(const Value& value);

bool is_none(const Value& value);
bool is_true(const Value& value);

// Much as Python's repr(), but bounded in length.
std::string describe(const Value& value);

}  // namespace traindiff::formats
