#pragma once

#include <set>
#include <vector>

#include "experiment/minimise.hpp"

namespace traindiff::experiment {

// Choices are sorted, here and in what these return.
Choice united(const Choice& left, const Choice& right);
Choice without(const Choice& choice, const Choice& dropped);

// Which changes cannot be made without which others.
class Ties {
 public:
  explicit Ties(size_t changes) : needs_(changes), needed_by_(changes) {}

  void add(size_t change, size_t needed);

  Choice with_needed(const Choice& choice) const { return reach(choice, needs_); }
  Choice with_dependents(const Choice& choice) const { return reach(choice, needed_by_); }

  // The sets of changes that all need each other. They come in the order of `changes`, which need
  // not be sorted, except that each follows what it needs.
  std::vector<Choice> units(const std::vector<size_t>& changes) const;

 private:
  using Edges = std::vector<std::set<size_t>>;
  static Choice reach(const Choice& from, const Edges& edges);

  Edges needs_;
  Edges needed_by_;
};

}  // namespace traindiff::experiment
