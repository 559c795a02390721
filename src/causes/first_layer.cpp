#include "causes/first_layer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compare/passes/pass_log.hpp"
#include "tensor/difference.hpp"
#include "workspace/disk.hpp"

namespace traindiff::causes {
namespace {

using compare::Node;
using compare::Pass;
using compare::PassLog;

PassLog replay(experiment::Trials& trials, const launch::Setup& setup, int64_t step, int number) {
  launch::RunRequest request = trials.request();
  request.label = fmt::format("rerun to find the first layer that differs in step {}", step);
  request.setup = setup;
  request.setup.requests.add(request::Passes{.with_layers = {step}});
  request.artifacts.clear();
  request.describes_files = false;
  request.plan = {
      .step_limit = step, .stale_byte = stale_byte_for(number), .value_budget = INT64_MAX};
  return PassLog(trials.run(request));
}

const Pass* traced_pass(const PassLog& log, int rank) {
  const auto found = std::find_if(log.passes().begin(), log.passes().end(), [&](const Pass& pass) {
    return pass.rank == rank && !pass.nodes.empty();
  });
  return found == log.passes().end() ? nullptr : &*found;
}

bool have_same_inputs(const Pass& a, const Pass& b) {
  return std::equal(
      a.inputs.begin(), a.inputs.end(), b.inputs.begin(), b.inputs.end(),
      [](const auto& left, const auto& right) { return left.digest == right.digest; });
}

void name_layer(Report& report, const PassLog& a, const PassLog& b) {
  Divergence& first = *report.first_divergence;
  const Pass* in_a = traced_pass(a, first.tensor.rank);
  const Pass* in_b = traced_pass(b, first.tensor.rank);
  if (in_a == nullptr || in_b == nullptr || !have_same_inputs(*in_a, *in_b)) return;
  for (const Node& node : in_a->nodes) {
    const Node* other = node.is_of_layer() && node.value ? in_b->node(node.key) : nullptr;
    if (other == nullptr || !other->value || other->value->digest == node.value->digest) continue;
    const bool is_input = node.role == Node::Role::kInput;
    const note::Module* left = in_a->layer(node.layer);
    const note::Module* right = in_b->layer(node.layer);
    const bool has_other_weights = !is_input && left != nullptr && right != nullptr &&
                                   compare::have_same_weights(*left, *right, 0) == false;
    const Lines& stack = has_other_weights && !left->stack.empty() ? left->stack : node.stack;
    report.notes.add(finding::FirstLayer{node.layer, is_input, has_other_weights,
                                         stack.empty() ? "" : stack.front()});
    if (node.layer.empty()) return;
    first.tensor = {node.key, Kind::kActivation, in_a->rank,
                    TensorType{node.value->dtype, node.value->shape},
                    TensorType{other->value->dtype, other->value->shape}};
    if (node.value->shape == other->value->shape)
      first.tensor.deviation =
          measure_deviation(a.tensor_of(*node.value), b.tensor_of(*other->value));
    first.values_from_another_pair = true;
    return;
  }
}

}  // namespace

void find_first_layer(Report& report, experiment::Trials& trials, const launch::Setup& setup_a,
                      const launch::Setup& setup_b) {
  const std::optional<Divergence>& first = report.first_divergence;
  if (!report.steps_are_passes || !first || !first->step || first->at_exit ||
      first->tensor.kind != Kind::kOutput)
    return;
  const PassLog a = replay(trials, setup_a, *first->step, 0);
  if (traced_pass(a, first->tensor.rank) != nullptr &&
      !ValueIndex(a.recording().folder()).has_overflowed()) {
    trials.wait_for_next_second();
    const PassLog b = replay(trials, setup_b, *first->step, 1);
    if (!ValueIndex(b.recording().folder()).has_overflowed()) name_layer(report, a, b);
    workspace::remove_values(b.recording().folder());
  }
  workspace::remove_values(a.recording().folder());
}

}  // namespace traindiff::causes
