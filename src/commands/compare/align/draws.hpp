#pragma once

#include <map>

#include "commands/compare/joining.hpp"

namespace traindiff::commands::parity {

// Pairs the places at which the sides draw random numbers in a step. The runs must outlive it.
class DrawPairing {
 public:
  DrawPairing(const FullRun& a, const FullRun& own_b);

  // Writes A's numbers as B's ranks and micro-batches need them, and returns for how many places.
  // `order` has the place of each of B's examples among A's, unless that is its own.
  uint64_t write(const fs::path& file, const std::vector<int64_t>& order) const;

  // Whether a difference in that run can be put down to its code. A draw that only one side makes
  // can; one that each makes in its own way cannot.
  bool are_given_in(const FullRun& b) const;

  struct Unit {
    note::Draw first;
    std::map<int64_t, Parts> parts;  // by step
  };

 private:
  const FullRun& a_;
  std::map<int, int64_t> shares_of_b_;
  std::vector<Unit> of_a_;
  std::vector<Unit> of_b_;
  std::map<size_t, size_t> pairs_;  // A's unit by B's
};

}  // namespace traindiff::commands::parity
