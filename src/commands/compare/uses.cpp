#include "commands/compare/uses.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace traindiff::commands::parity {
namespace {

// JAX's agent has followed the axes itself.
compare::Use use_in_jax(const note::Use& use) {
  static const std::map<std::string, compare::Use::Op> kOps = {
      {"dense", compare::Use::kDense},
      {"conv", compare::Use::kConvolution},
      {"conv-channels-last", compare::Use::kConvolution},
      {"embedding", compare::Use::kEmbedding},
      {"add", compare::Use::kAddition}};
  const auto op = kOps.find(use.op);
  return {op == kOps.end() ? compare::Use::kOther : op->second, use.axes.value_or(""),
          use.op == "conv-channels-last", use.loop};
}

// In PyTorch, the op and the parameter's place among its arguments say what the axes are.
compare::Use use_in_torch(const note::Use& use, size_t ndim) {
  static const std::set<std::string> kTakeLinearWeights = {
      "linear",        "multi_head_attention_forward",
      "lstm",          "gru",
      "rnn_tanh",      "rnn_relu",
      "lstm_cell",     "gru_cell",
      "rnn_tanh_cell", "rnn_relu_cell"};
  std::string op = use.op.substr(use.op.rfind(':') + 1);
  while (op.ends_with('_')) op.pop_back();
  const int64_t position = use.position.value_or(0);
  const bool is_convolution = op.starts_with("conv") && position == 1 && ndim >= 3;
  if (is_convolution && op.find("transpose") != std::string::npos) {
    return {compare::Use::kConvolution, "io" + std::string(ndim - 2, 'f')};
  }
  if (is_convolution) return {compare::Use::kConvolution, "oi" + std::string(ndim - 2, 's')};
  if (op == "add" || op == "radd" || op == "iadd" ||
      (ndim == 1 && (op == "linear" || op == "addmm" || op.starts_with("conv")))) {
    return {compare::Use::kAddition};
  }
  if (ndim != 2) return {};
  const bool transposed = use.transposed.value_or(false);
  const auto matrix = [&](compare::Use::Op kind, bool inputs_first) -> compare::Use {
    return {kind, inputs_first != transposed ? "io" : "oi"};
  };
  if (kTakeLinearWeights.contains(op)) return matrix(compare::Use::kDense, false);
  if (op == "matmul" || op == "mm") return matrix(compare::Use::kDense, position == 1);
  if (op == "rmatmul") return matrix(compare::Use::kDense, position == 0);
  if (op == "addmm" && position > 0) return matrix(compare::Use::kDense, position == 2);
  if (op.starts_with("embedding") || op == "getitem" || op == "index" || op == "index_select") {
    return matrix(compare::Use::kEmbedding, true);
  }
  return {};
}

}  // namespace

void add_uses(const Recording& recording, compare::MapSide& side) {
  std::map<std::string, std::pair<size_t, note::Use>> uses;
  for (const auto& use : recording.notes<note::Use>())
    uses.emplace(use.name, std::pair(uses.size(), use));
  for (compare::NamedShape& tensor : side.tensors) {
    const auto found = uses.find(tensor.name);
    if (found == uses.end()) continue;
    const note::Use& use = found->second.second;
    tensor.use = use.position ? use_in_torch(use, tensor.shape.size()) : use_in_jax(use);
  }
  const auto place = [&](const compare::NamedShape& tensor) {
    return tensor.use ? uses[tensor.name].first : uses.size();
  };
  std::stable_sort(side.tensors.begin(), side.tensors.end(),
                   [&](const compare::NamedShape& x, const compare::NamedShape& y) {
                     return place(x) < place(y);
                   });
}

}  // namespace traindiff::commands::parity
