#include "commands/compare/uses.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace traindiff::parity {
namespace {

// JAX's agent has followed the axes itself.
Use use_in_jax(const Note& note) {
  static const std::map<std::string, Use::Op> kOps = {{"dense", Use::kDense},
                                                      {"conv", Use::kConvolution},
                                                      {"conv-channels-last", Use::kConvolution},
                                                      {"embedding", Use::kEmbedding},
                                                      {"add", Use::kAddition}};
  const auto op = kOps.find(note["op"]);
  return {op == kOps.end() ? Use::kOther : op->second, note["axes"],
          note["op"] == "conv-channels-last", note.integer("loop")};
}

// In PyTorch, the op and the parameter's place among its arguments say what the axes are.
Use use_in_torch(const Note& note, size_t ndim) {
  static const std::set<std::string> kTakeLinearWeights = {
      "linear",        "multi_head_attention_forward",
      "lstm",          "gru",
      "rnn_tanh",      "rnn_relu",
      "lstm_cell",     "gru_cell",
      "rnn_tanh_cell", "rnn_relu_cell"};
  std::string op = note["op"].substr(note["op"].rfind(':') + 1);
  while (op.ends_with('_')) op.pop_back();
  const int64_t position = note.integer("position").value_or(0);
  const bool is_convolution = op.starts_with("conv") && position == 1 && ndim >= 3;
  if (is_convolution && op.find("transpose") != std::string::npos) {
    return {Use::kConvolution, "io" + std::string(ndim - 2, 'f')};
  }
  if (is_convolution) return {Use::kConvolution, "oi" + std::string(ndim - 2, 's')};
  if (op == "add" || op == "radd" || op == "iadd" ||
      (ndim == 1 && (op == "linear" || op == "addmm" || op.starts_with("conv")))) {
    return {Use::kAddition};
  }
  if (ndim != 2) return {};
  const bool transposed = note["transposed"] == "true";
  const auto matrix = [&](Use::Op kind, bool inputs_first) -> Use {
    return {kind, inputs_first != transposed ? "io" : "oi"};
  };
  if (kTakeLinearWeights.contains(op)) return matrix(Use::kDense, false);
  if (op == "matmul" || op == "mm") return matrix(Use::kDense, position == 1);
  if (op == "rmatmul") return matrix(Use::kDense, position == 0);
  if (op == "addmm" && position > 0) return matrix(Use::kDense, position == 2);
  if (op.starts_with("embedding") || op == "getitem" || op == "index" || op == "index_select") {
    return matrix(Use::kEmbedding, true);
  }
  return {};
}

}  // namespace

void add_uses(const Recording& recording, MapSide& side) {
  std::map<std::string, std::pair<size_t, const Note*>> uses;
  for (const Note* note : recording.notes("use"))
    uses.emplace((*note)["name"], std::pair(uses.size(), note));
  for (NamedShape& tensor : side.tensors) {
    const auto found = uses.find(tensor.name);
    if (found == uses.end()) continue;
    const Note& note = *found->second.second;
    tensor.use =
        note.integer("position") ? use_in_torch(note, tensor.shape.size()) : use_in_jax(note);
  }
  const auto place = [&](const NamedShape& tensor) {
    return tensor.use ? uses[tensor.name].first : uses.size();
  };
  std::stable_sort(side.tensors.begin(), side.tensors.end(),
                   [&](const NamedShape& x, const NamedShape& y) { return place(x) < place(y); });
}

}  // namespace traindiff::parity
