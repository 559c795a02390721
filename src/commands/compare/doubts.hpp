#pragma once

#include <vector>

#include "commands/compare/study.hpp"
#include "compare/layouts/use_matching.hpp"

// Where kind, shape and order leave a map open, a run decides.
namespace traindiff::commands::parity {

// How well the first step agrees, judged coarsely: a wrong map is never subtle.
// What follows a dropout with other masks says nothing of the map, and is left out.
struct Fit {
  Fit(const Study& study, bool has_same_draws);

  bool is_good() const;
  bool is_better_than(const Fit& other) const;

  double gradient_gap = 0;  // as a share of the whole gradient
  // Places in A's order of use.
  std::optional<size_t> first_bad_layer;
  std::vector<size_t> good_layers;
  std::string first_bad_name;
};

// The other maps that could mend `fit`, each one change away from `pairs`.
std::vector<std::vector<compare::LayerPair>> other_pairings(
    const Study& study, const Fit& fit, const std::vector<compare::LayerPair>& pairs);

}  // namespace traindiff::commands::parity
