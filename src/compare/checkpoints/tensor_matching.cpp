#include "compare/checkpoints/tensor_matching.hpp"

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/text.hpp"

namespace traindiff::compare {
namespace {

std::vector<TensorPair> pair_equal_names(const formats::Checkpoint& a,
                                         const formats::Checkpoint& b) {
  std::unordered_map<std::string_view, const Tensor*> unpaired;
  unpaired.reserve(b.tensors.size());
  for (const Tensor& tensor : b.tensors) unpaired.emplace(tensor.name, &tensor);
  std::vector<TensorPair> pairs;
  for (const Tensor& tensor : a.tensors) {
    const auto other = unpaired.extract(tensor.name);
    pairs.push_back({&tensor, other ? other.mapped() : nullptr});
  }
  for (const Tensor& tensor : b.tensors) {
    if (unpaired.contains(tensor.name)) pairs.push_back({nullptr, &tensor});
  }
  return pairs;
}

void pair_wrapped_names(std::vector<TensorPair>& pairs) {
  std::unordered_map<std::string, std::vector<TensorPair*>> by_bare_name;
  for (TensorPair& pair : pairs) {
    if (pair.a && pair.b) continue;
    by_bare_name[without_wrappers((pair.a ? pair.a : pair.b)->name)].push_back(&pair);
  }
  for (const auto& [name, halves] : by_bare_name) {
    if (halves.size() == 2 && halves[0]->a && halves[1]->b) std::swap(halves[0]->b, halves[1]->b);
  }
  std::erase_if(pairs, [](const TensorPair& pair) { return !pair.a && !pair.b; });
}

Findings wrapper_notes(const std::vector<TensorPair>& pairs, const formats::Checkpoint& a,
                       const formats::Checkpoint& b) {
  std::map<std::pair<std::string, std::string>, size_t> counts;  // by prefix and label
  for (const TensorPair& pair : pairs) {
    if (!pair.a || !pair.b || pair.a->name == pair.b->name) continue;
    for (const auto& [tensor, side] : {std::pair(pair.a, &a), std::pair(pair.b, &b)}) {
      const std::string prefix = wrappers_in(tensor->name);
      if (!prefix.empty()) ++counts[{prefix, side->label}];
    }
  }
  Findings notes;
  for (const auto& [where, count] : counts)
    notes.add(finding::WrapperIgnored{count, where.first, where.second});
  return notes;
}

}  // namespace

TensorMatching match_tensors(const formats::Checkpoint& a, const formats::Checkpoint& b,
                             const NameFilter& filter) {
  std::vector<TensorPair> pairs = pair_equal_names(a, b);
  pair_wrapped_names(pairs);
  std::unordered_set<std::string> unreadable;
  for (const formats::Checkpoint* side : {&a, &b}) {
    for (const formats::UnreadableTensor& each : side->unreadable) {
      unreadable.insert(without_wrappers(each.name));
    }
  }
  TensorMatching matching;
  for (const TensorPair& pair : pairs) {
    const std::string& name = (pair.a ? pair.a : pair.b)->name;
    if (!filter.accepts(name)) {
      matching.filtered_out.push_back(name);
    } else if ((pair.a && pair.b) || !unreadable.contains(without_wrappers(name))) {
      matching.pairs.push_back(pair);
    }
  }
  matching.notes = wrapper_notes(matching.pairs, a, b);
  return matching;
}

}  // namespace traindiff::compare
