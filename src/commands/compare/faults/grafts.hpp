#pragma once

#include "commands/compare/faults/fault.hpp"

namespace traindiff::commands::parity {

// How many times A's gradients B's are meant to be, at the layers and as a backward pass leaves
// them.
struct Units {
  double layers = 1;
  double raw = 1;

  bool is_near(const Units& other) const;
};

// Writes A's values at these points, in the steps up to `last`, as side B lays them out.
void write_grafts(const fs::path& file, const Study& study, const Points& points,
                  const Units& units, int64_t last);

}  // namespace traindiff::commands::parity
