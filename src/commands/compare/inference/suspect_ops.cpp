#include "commands/compare/inference/suspect_ops.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace traindiff::commands::parity::inference {
namespace {

// They do not depend on the layout, so the sides need not compute in the same way.
struct Moments {
  uint64_t count = 0;
  double sum = 0;
  double norm = 0;

  bool is_like(const Moments& other, double tolerance) const {
    return count == other.count && std::abs(norm - other.norm) <= tolerance * norm &&
           std::abs(sum - other.sum) <= 2 * tolerance * norm;
  }
};

std::vector<Moments> moments_at(const compare::Units& units, size_t unit, const Node& node) {
  std::vector<Moments> found;
  if (!node.value) return found;
  for (const compare::Slice& slice : units.slices(unit, *node.value)) {
    Moments& moments = found.emplace_back(Moments{slice.size()});
    for (const double x : units.log->read(*node.value, slice)) {
      if (std::abs(x) > 1e30) continue;  // masked
      moments.sum += x;
      moments.norm += x * x;
    }
    moments.norm = std::sqrt(moments.norm);
  }
  return found;
}

}  // namespace

std::vector<const Node*> suspect_ops(const Pairing& pairing, std::span<const UnitPair> witnesses,
                                     const std::vector<size_t>& among, double tolerance) {
  const std::vector<Node>& nodes = pairing.b.pass_of(witnesses.front().b).nodes;
  std::set<size_t> measured;
  std::set<size_t> unknown;
  for (const UnitPair& witness : witnesses) {
    std::vector<Moments> of_a;
    for (const Node& node : pairing.a.pass_of(witness.a).nodes) {
      const std::vector<Moments> own = moments_at(pairing.a, witness.a, node);
      of_a.insert(of_a.end(), own.begin(), own.end());
    }
    for (const size_t i : among) {
      const std::vector<Moments> own = moments_at(pairing.b, witness.b, nodes[i]);
      if (!own.empty()) measured.insert(i);
      const bool is_known = std::find_first_of(own.begin(), own.end(), of_a.begin(), of_a.end(),
                                               [&](const Moments& x, const Moments& y) {
                                                 return x.is_like(y, tolerance);
                                               }) != own.end();
      if (!own.empty() && !is_known) unknown.insert(i);
    }
  }
  std::set<size_t> cleared;
  std::vector<const Node*> suspects;
  for (auto i = among.rbegin(); i != among.rend(); ++i) {
    const Node& node = nodes[*i];
    if (cleared.contains(*i) || (measured.contains(*i) && !unknown.contains(*i))) {
      cleared.insert(node.sources.begin(), node.sources.end());
    } else if (!node.is_of_layer() && (node.is_random || (unknown.contains(*i) && !node.is_view))) {
      suspects.push_back(&node);
    }
  }
  std::reverse(suspects.begin(), suspects.end());
  std::stable_partition(suspects.begin(), suspects.end(),
                        [](const Node* node) { return node->is_random; });
  return suspects;
}

}  // namespace traindiff::commands::parity::inference
