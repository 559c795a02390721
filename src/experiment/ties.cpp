#include "experiment/ties.hpp"

#include <algorithm>
#include <iterator>

namespace traindiff::experiment {

Choice united(const Choice& left, const Choice& right) {
  Choice all;
  std::set_union(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(all));
  return all;
}

Choice without(const Choice& choice, const Choice& dropped) {
  Choice rest;
  std::set_difference(choice.begin(), choice.end(), dropped.begin(), dropped.end(),
                      std::back_inserter(rest));
  return rest;
}

void Ties::add(size_t change, size_t needed) {
  needs_[change].insert(needed);
  needed_by_[needed].insert(change);
}

Choice Ties::reach(const Choice& from, const Edges& edges) {
  std::set<size_t> reached(from.begin(), from.end());
  for (Choice open = from; !open.empty();) {
    const size_t change = open.back();
    open.pop_back();
    for (const size_t next : edges[change]) {
      if (reached.insert(next).second) open.push_back(next);
    }
  }
  return {reached.begin(), reached.end()};
}

std::vector<Choice> Ties::units(const std::vector<size_t>& changes) const {
  std::set<size_t> left(changes.begin(), changes.end());
  std::vector<Choice> units;
  for (const size_t change : changes) {
    // A change needs more than any that it needs, unless they need each other.
    std::set<std::pair<size_t, size_t>> by_needs;
    for (const size_t each : with_needed({change}))
      by_needs.emplace(with_needed({each}).size(), each);
    for (const auto& [needs, each] : by_needs) {
      if (!left.contains(each)) continue;
      const Choice needed = with_needed({each});
      units.push_back(without(needed, without(needed, with_dependents({each}))));
      for (const size_t member : units.back()) left.erase(member);
    }
  }
  return units;
}

}  // namespace traindiff::experiment
