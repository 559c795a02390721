// The pickle machine of Python's pickletools module, with every call recorded instead of made.
#include "formats/python/unpickler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/python/pickle_text.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

using Type = Node::Type;

// clang-format off
enum Opcode : uint8_t {
  kMark = '(', kEmptyTuple = ')', kStop = '.', kPop = '0', kPopMark = '1', kDup = '2',
  kBinBytes = 'B', kShortBinBytes = 'C', kFloat = 'F', kBinFloat = 'G', kInt = 'I', kBinInt = 'J',
  kBinInt1 = 'K', kLong = 'L', kBinInt2 = 'M', kNone = 'N', kPersId = 'P', kBinPersId = 'Q',
  kReduce = 'R', kString = 'S', kBinString = 'T', kShortBinString = 'U', kUnicode = 'V',
  kBinUnicode = 'X', kEmptyList = ']', kAppend = 'a', kBuild = 'b', kGlobal = 'c', kDict = 'd',
  kAppends = 'e', kGet = 'g', kBinGet = 'h', kInst = 'i', kLongBinGet = 'j', kList = 'l',
  kObj = 'o', kPut = 'p', kBinPut = 'q', kLongBinPut = 'r', kSetItem = 's', kTuple = 't',
  kSetItems = 'u', kEmptyDict = '}',
  kProto = 0x80, kNewObj, kExt1, kExt2, kExt4, kTuple1, kTuple2, kTuple3, kNewTrue, kNewFalse,
  kLong1, kLong4, kShortBinUnicode, kBinUnicode8, kBinBytes8, kEmptySet, kAddItems, kFrozenSet,
  kNewObjEx, kStackGlobal, kMemoize, kFrame, kByteArray8, kNextBuffer, kReadOnlyBuffer,
};
// clang-format on

constexpr uint64_t kLongestHeldString = 65536;

// No node is null, so this marks a gap in the memo.
constexpr Value kForgotten = static_cast<Node*>(nullptr);

std::vector<Value> copied(Items items) { return {items.begin(), items.end()}; }

class Unpickler {
 public:
  Unpickler(Cursor& cursor, Heap& heap, const AfterBuild& after_build)
      : cursor_(cursor), heap_(heap), after_build_(after_build) {}

  Pickle run() && {
    uint64_t steps = 0;
    for (auto code = next<uint8_t>(); code != kStop; code = next<uint8_t>()) {
      check_limit(++steps, kMostHeaderBytes, "steps in a pickle");
      if (!push_atom(code) && !build_container(code) && !build_object(code) && !control(code)) {
        fail(fmt::format("the opcode {:#04x} is unknown", code));
      }
    }
    return {pop(), std::move(persistent_ids_)};
  }

 private:
  // clang-format off
  bool push_atom(uint8_t code) {
    switch (code) {
      case kNone: return push({});
      case kNewTrue: return push(true);
      case kNewFalse: return push(false);
      case kBinInt: return push(int64_t{next<int32_t>()});
      case kBinInt1: return push(int64_t{next<uint8_t>()});
      case kBinInt2: return push(int64_t{next<uint16_t>()});
      case kInt: case kLong: return push(integer_from_line(cursor_.line(), heap_));
      case kLong1: return push(integer_from_bytes(cursor_.bytes(next<uint8_t>()), heap_));
      case kLong4: return push(integer_from_bytes(cursor_.bytes(next<uint32_t>()), heap_));
      case kFloat: return push(real_from_line(cursor_.line()));
      case kBinFloat: return push(std::bit_cast<double>(cursor_.big_endian(8)));
      case kString: return push_text(Type::kString, string_from_quoted_line(cursor_.line()));
      case kUnicode: return push_text(Type::kString, string_from_unicode_line(cursor_.line()));
      case kShortBinString: case kShortBinUnicode: return push_string(next<uint8_t>());
      case kBinString: case kBinUnicode: return push_string(next<uint32_t>());
      case kBinUnicode8: return push_string(next<uint64_t>());
      case kShortBinBytes: return push_bytes(next<uint8_t>());
      case kBinBytes: return push_bytes(next<uint32_t>());
      case kBinBytes8: case kByteArray8: return push_bytes(next<uint64_t>());
      case kGlobal: return push_text(Type::kGlobal, global_from_lines());
      case kExt1: return push_extension(next<uint8_t>());
      case kExt2: return push_extension(next<uint16_t>());
      case kExt4: return push_extension(next<uint32_t>());
      default: return false;
    }
  }

  bool build_container(uint8_t code) {
    switch (code) {
      case kEmptyTuple: return push(empty_tuple_);
      case kEmptyList: return push(heap_.make(Type::kList));
      case kEmptySet: return push(heap_.make(Type::kSet));
      case kEmptyDict: return push(heap_.make(Type::kDict));
      case kTuple1: case kTuple2: case kTuple3:
        return push_tuple(code - kTuple1 + 1);
      case kTuple: return push_tuple_to_mark();
      case kList: return push(heap_.make(Type::kList, pop_to_mark()));
      case kFrozenSet: return push(heap_.make(Type::kSet, pop_to_mark()));
      case kDict: return push(heap_.make(Type::kDict, pairs(pop_to_mark())));
      case kAppend: return extend(pop(1), Type::kList, kAppended);
      case kAppends: return extend(pop_to_mark(), Type::kList, kAppended);
      case kAddItems: return extend(pop_to_mark(), Type::kSet, kAppended);
      case kSetItem: return extend(pop(2), Type::kDict, kAssigned);
      case kSetItems: return extend(pairs(pop_to_mark()), Type::kDict, kAssigned);
      default: return false;
    }
  }

  bool control(uint8_t code) {
    switch (code) {
      case kProto: return check_protocol(next<uint8_t>());
      case kFrame: cursor_.skip(8); return true;
      case kReadOnlyBuffer: return true;
      case kMark: marks_.push_back(stack_.size()); return true;
      case kPop: discard(); return true;
      case kPopMark: pop_to_mark(); return true;
      case kDup: return push(top());
      case kMemoize: return remember(memo_.size());
      case kPut: return remember(index_from_line());
      case kBinPut: return remember(next<uint8_t>());
      case kLongBinPut: return remember(next<uint32_t>());
      case kGet: return recall(index_from_line());
      case kBinGet: return recall(next<uint8_t>());
      case kLongBinGet: return recall(next<uint32_t>());
      case kNextBuffer:
        throw Error("its arrays were pickled out of band, so their values are not in the file");
      default: return false;
    }
  }
  // clang-format on

  bool build_object(uint8_t code) {
    switch (code) {
      case kStackGlobal: {
        const std::vector<Value> parts = pop(2);
        return push_text(Type::kGlobal,
                         shortened(as_string(parts[0]) + "." + as_string(parts[1]), 1000));
      }
      case kReduce:
      case kNewObj: {
        const Value arguments = pop();
        return push_call(code == kReduce ? Type::kCall : Type::kInstance, pop(), arguments);
      }
      case kNewObjEx: {
        const std::vector<Value> parts = pop(3);
        push_call(Type::kInstance, parts[0], parts[1]);
        return extend(copied(as_dict(parts[2])), Type::kDict, kAssigned);
      }
      case kInst: {
        const Value type = heap_.make_text(Type::kGlobal, global_from_lines());
        return push_call(Type::kCall, type, heap_.make(Type::kTuple, pop_to_mark()));
      }
      case kObj: {
        const std::vector<Value> parts = pop_to_mark();
        if (parts.empty()) fail("an object has no class");
        return push_call(Type::kCall, parts[0], heap_.make(Type::kTuple, Items(parts).subspan(1)));
      }
      case kBuild: {
        const Value state = pop();
        set_state(top(), state);
        if (after_build_) after_build_(*std::get<Node*>(top()));
        return true;
      }
      case kPersId:
        return push_persistent(heap_.make_text(Type::kString, cursor_.line()));
      case kBinPersId:
        return push_persistent(pop());
      default:
        return false;
    }
  }

  template <typename T>
  T next() {
    return cursor_.number<T>();
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw Error(fmt::format("its pickle is corrupt before offset {}: {}",
                            grouped(cursor_.position()), problem));
  }

  bool check_protocol(int protocol) const {
    if (protocol > 5) fail(fmt::format("protocol {} is unknown", protocol));
    return true;
  }

  bool push(Value value) {
    stack_.push_back(value);
    return true;
  }

  bool push_text(Type type, std::string_view text) { return push(heap_.make_text(type, text)); }
  bool push_bytes(uint64_t size) {
    return push(heap_.make_bytes(Type::kBytes, cursor_.take(size)));
  }
  bool push_extension(uint32_t code) { return push_text(Type::kGlobal, std::to_string(code)); }

  bool push_string(uint64_t size) {
    if (size > kLongestHeldString) return push(heap_.make_bytes(Type::kString, cursor_.take(size)));
    return push_text(Type::kString, cursor_.bytes(size));
  }

  // Most tuples of numbers are shapes and strides, which repeat, and no tuple can change.
  Node* tuple_of(Items items) {
    constexpr size_t kLongestShared = 8;
    size_t hash = 0;
    for (const Value& item : items) {
      const auto* integer = std::get_if<int64_t>(&item);
      if (integer == nullptr || items.size() > kLongestShared)
        return heap_.make(Type::kTuple, items);
      hash = hash * 31 + static_cast<size_t>(*integer) + 1;
    }
    Node*& known = recent_tuples_[hash % recent_tuples_.size()];
    if (known == nullptr || !std::ranges::equal(known->items(), items))
      known = heap_.make(Type::kTuple, items);
    return known;
  }

  bool push_tuple(size_t count) {
    if (stack_.size() - floor() < count) fail("its stack is empty");
    Node* tuple = tuple_of(Items(stack_).last(count));
    stack_.resize(stack_.size() - count);
    return push(tuple);
  }

  bool push_tuple_to_mark() {
    if (marks_.empty()) fail("a mark is missing");
    push_tuple(stack_.size() - floor());
    marks_.pop_back();
    return true;
  }

  bool push_call(Type type, Value callable, Value arguments) {
    if (node_of(arguments, Type::kTuple) == nullptr) fail("a call has no tuple of arguments");
    push(heap_.make(type, {callable, arguments, {}, {}, {}}));
    // Python 2 gives an OrderedDict its entries as a list of pairs.
    if (global_name(callable) == "collections.OrderedDict" && !as_sequence(arguments).empty()) {
      for (const Value& entry : as_sequence(as_sequence(arguments).front())) {
        check_limit(++entries_from_pairs_, kMostObjects, "objects");
        const Items pair = as_sequence(entry, 2);
        extend(pair.first(2), Type::kDict, kAssigned);
      }
      std::get<Node*>(top())->items()[kArguments] = empty_tuple_;
    }
    return true;
  }

  bool push_persistent(Value id) {
    Node* node = heap_.make(Type::kPersistentId, {id});
    persistent_ids_.push_back(node);
    return push(node);
  }

  std::string global_from_lines() {
    const std::string module = cursor_.line();
    return module + "." + cursor_.line();
  }

  uint64_t index_from_line() { return as_integer(integer_from_line(cursor_.line(), heap_)); }

  size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }

  Value& top() {
    if (stack_.size() == floor()) fail("its stack is empty");
    return stack_.back();
  }

  Value pop() {
    const Value value = top();
    stack_.pop_back();
    return value;
  }

  std::vector<Value> pop(size_t count) {
    if (stack_.size() - floor() < count) fail("its stack is empty");
    std::vector<Value> values(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }

  std::vector<Value> pop_to_mark() {
    if (marks_.empty()) fail("a mark is missing");
    std::vector<Value> values = pop(stack_.size() - floor());
    marks_.pop_back();
    return values;
  }

  void set_state(Value object, Value state) {
    if (call_of(object) == nullptr) fail("a state is given to what is not an object");
    Value& slot = std::get<Node*>(object)->items()[kState];
    slot = is_none(slot) ? state : heap_.make(Type::kTuple, {slot, state});
  }

  void discard() {
    if (stack_.size() == floor()) {
      pop_to_mark();
      return;
    }
    // setter(object, state) is how a custom reducer gives an object its state.
    const Value dropped = pop();
    if (call_of(dropped) == nullptr) return;
    const Items arguments = arguments_of(dropped);
    if (arguments.size() > 1 && call_of(arguments.front()) != nullptr) {
      set_state(arguments.front(), arguments.back());
    }
  }

  std::vector<Value> pairs(std::vector<Value> values) const {
    if (values.size() % 2 != 0) fail("a key has no value");
    return values;
  }

  // Adds to the container on top, or to what an object on top holds as a container.
  bool extend(Items values, Type type, CallPart part) {
    Value* target = &top();
    if (call_of(*target) != nullptr) {
      target = &std::get<Node*>(*target)->items()[part];
      if (is_none(*target)) *target = heap_.make(type);
    }
    if (node_of(*target, type) == nullptr) fail("items are added to what cannot hold them");
    std::get<Node*>(*target)->append(values);
    return true;
  }

  bool remember(uint64_t index) {
    // Writers number their entries in order, and a sparse table would let a few bytes take it all.
    constexpr uint64_t kMostSkipped = 65536;
    if (index > ++remembered_ + kMostSkipped) fail("a memo index is out of order");
    while (index >= memo_.size()) memo_.push_back(kForgotten);
    memo_[index] = top();
    return true;
  }

  bool recall(uint64_t index) {
    if (index >= memo_.size() || memo_[index] == kForgotten)
      fail("it refers to an object that it never made");
    return push(memo_[index]);
  }

  Cursor& cursor_;
  Heap& heap_;
  const AfterBuild& after_build_;
  Node* empty_tuple_ = heap_.make(Type::kTuple);
  std::vector<Value> stack_;
  std::vector<size_t> marks_;
  std::deque<Value> memo_;
  std::array<Node*, 61> recent_tuples_{};
  uint64_t remembered_ = 0;
  uint64_t entries_from_pairs_ = 0;
  std::vector<const Node*> persistent_ids_;
};

}  // namespace

Pickle unpickle(Cursor& cursor, Heap& heap, const AfterBuild& after_build) {
  return Unpickler(cursor, heap, after_build).run();
}

}  // namespace traindiff::formats
