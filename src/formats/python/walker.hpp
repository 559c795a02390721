#pragma once

#include <functional>
#include <unordered_set>
#include <vector>

#include "formats/python/object.hpp"
#include "formats/support/builder.hpp"

namespace traindiff::formats {

// Names everything in a tree of Python objects. It knows containers and plain objects, so a tensor
// is found inside any class; what an array looks like is up to its interpreters.
class Walker {
 public:
  // Returns false if the value is none of its business. It may throw Undecodable.
  using Interpreter = std::function<bool(Walker&, const Name&, const Value&)>;

  Walker(CheckpointBuilder& builder, std::vector<Interpreter> interpreters)
      : builder_(builder), interpreters_(std::move(interpreters)) {}

  void visit(const Name& name, const Value& value);
  void visit_items(const Name& name, Items items);
  void visit_entries(const Name& name, Items entries);

  CheckpointBuilder& builder() { return builder_; }

 private:
  bool interpret(const Name& name, const Value& value);
  void visit_node(const Name& name, const Value& value);
  void visit_object(const Name& name, const Value& value);
  void visit_arguments(const Name& name, const Value& value);
  void visit_state(const Name& name, const Value& value);

  CheckpointBuilder& builder_;
  std::vector<Interpreter> interpreters_;
  std::vector<const Node*> path_;
  std::unordered_set<const Node*> barren_;
  uint64_t visits_ = 0;
};

}  // namespace traindiff::formats
