#include "causes/locators/op_trace.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "causes/causes.hpp"

namespace traindiff {
namespace {

// "aten::_index_put_impl_" is what users know as "aten::index_put".
std::string public_name(std::string op) {
  if (op.ends_with('_')) op.pop_back();
  if (op.ends_with("_impl")) op.resize(op.size() - 5);
  if (op.starts_with("aten::_")) op.erase(6, 1);
  return op;
}

}  // namespace

bool place_at_varying_op(Cause& cause, const Recording& traced, int64_t step) {
  const std::vector<const Note*> ops = traced.notes("varying-op");
  // An op that varies in an evaluation, or in a step whose state was equal, did not cause this.
  const auto rank = [&](const Note* op) {
    return std::pair(op->integer("step") != std::max<int64_t>(step, 1), (*op)["trains"] != "true");
  };
  const auto best = std::min_element(
      ops.begin(), ops.end(),
      [&](const Note* left, const Note* right) { return rank(left) < rank(right); });
  if (best == ops.end()) return false;
  const Note& op = **best;
  place_at(cause, op, traced);
  cause.op = public_name(op["op"]);
  cause.evidence += fmt::format("; {}{}{} gave another output for the same inputs",
                                op["backward"] == "true" ? "in the backward pass, " : "", cause.op,
                                op["module"].empty() ? "" : " in the module " + op["module"]);
  return true;
}

}  // namespace traindiff
