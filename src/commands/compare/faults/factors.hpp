#pragma once

#include "commands/compare/faults/fault.hpp"

namespace traindiff::commands::parity {

// Over how many ranks or devices, and in how many micro-batches, a side spreads a step's examples.
struct Spread {
  int64_t members = 1;
  int64_t micro_batches = 1;
};
Spread spread_of(const FullRun& run, int64_t step);

// What a factor between B's values and A's may stand for, as a sentence.
std::string about_factor(const Scene& scene, const std::string& values, double factor);

// A sentence if B's micro-batches or ranks hold unequal numbers of labelled tokens, or else "".
std::string about_token_counts(const Scene& scene);

}  // namespace traindiff::commands::parity
