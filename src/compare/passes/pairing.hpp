#pragma once

#include <array>

#include "compare/passes/gap.hpp"
#include "compare/passes/units.hpp"

namespace traindiff::compare {

struct UnitPair {
  size_t a = 0;
  size_t b = 0;

  auto operator<=>(const UnitPair&) const = default;
};

// A tensor of each side, at one pair of units.
struct Meet {
  Slice slice;  // of B's
  Values a;     // in B's layout
  Values b;
  Gap gap;
};

// The rows and tokens of two runs that were given the same input, whichever calls they were in.
class Pairing {
 public:
  // Both logs must outlive it.
  Pairing(const PassLog& log_a, const PassLog& log_b);
  // For later runs of the same two commands.
  Pairing(const PassLog& log_a, const PassLog& log_b, const std::array<Reading, 2>& readings);

  std::array<Reading, 2> readings() const { return {a.reading, b.reading}; }

  // Nothing unless both tensors have values of one size there. With `may_be_moved`, the channels
  // may lie otherwise even where the shapes are equal.
  std::optional<Meet> meet(const UnitPair& pair, const Array& in_a, const Array& in_b,
                           bool may_be_moved = false) const;

  struct Outputs {
    const Array* a;
    const Array* b;
    Meet meet;
  };
  // Each output of A's with the one of B's that has its name, or else is nearest to it.
  std::vector<Outputs> outputs(const UnitPair& pair) const;

  Units a;
  Units b;
  // Each unit with its nearest partner, in B's order. Only passes that have outputs take part.
  std::vector<UnitPair> pairs;
  // For each unit of A and of B, whether the other side has it too.
  std::array<std::vector<bool>, 2> is_shared;

 private:
  void choose_readings(const PassLog& log_a, const PassLog& log_b, RowCatalog& catalog);
  double mark_shared();
  bool looks_back_only() const;
  bool ends_same_batch(const UnitPair& pair) const;
  void pair_up();
  void pair_side(size_t side);
  double gap_of(const UnitPair& pair) const;

  bool looks_back_only_ = false;
};

}  // namespace traindiff::compare
