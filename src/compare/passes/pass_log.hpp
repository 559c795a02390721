#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compare/layouts/values.hpp"
#include "compare/passes/slice.hpp"
#include "recording/recording.hpp"
#include "recording/value_index.hpp"

namespace traindiff::compare {

struct Array {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;
  Digest digest;
  bool is_state = false;  // an output that later calls are given back, such as a cache

  bool is_float() const { return epsilon_of(dtype) > 0; }
};

// A layer's input or output, or an op's result. Its number is its position in the pass.
struct Node : note::Node {
  std::vector<size_t> sources;
  std::optional<Array> value;

  bool is_of_layer() const { return role == Role::kInput || role == Role::kOutput; }
};

// One outermost call of a model.
struct Pass : note::ForwardPass {
  int rank = 0;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  std::optional<Array> earlier_rows;  // of the model's last call, from which its own go on
  std::vector<Node> nodes;            // in the order in which they were computed, if it was traced
  std::map<std::string, note::Module> layers;
  std::optional<note::VariedRows> varied;

  const Node* node(const std::string& key) const;
  const note::Module* layer(const std::string& name) const;
  // Without the model's name.
  std::string key_of(const Array& output) const;
};

// The forward passes of a run that has stored their values.
class PassLog {
 public:
  explicit PassLog(Recording recording);

  const Recording& recording() const { return recording_; }
  const std::vector<Pass>& passes() const { return passes_; }
  // The distance from 1 to the next number, in the narrowest type that any pass computes in.
  double epsilon() const;
  bool has_layers() const;

  // Throws an Error if the values were not stored.
  Values read(const Array& array, const Slice& slice) const;
  Values read(const Array& array) const { return read(array, whole(array.shape)); }
  Tensor tensor_of(const Array& array) const;

 private:
  Recording recording_;
  ValueIndex index_;
  std::vector<Pass> passes_;
};

// Whether two layers' own weights agree, in any layout; nothing if either has none.
std::optional<bool> have_same_weights(const note::Module& a, const note::Module& b, double epsilon);

}  // namespace traindiff::compare
