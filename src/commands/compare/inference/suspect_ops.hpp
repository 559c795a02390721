#pragma once

#include "commands/compare/inference/sides.hpp"

namespace traindiff::commands::parity::inference {

// Of these ops of B's, the likeliest to be at fault, in order: those whose results A has nowhere,
// and from which nothing follows that it has. `witnesses` are pairs in B's pass, and `tolerance`
// is a share.
std::vector<const Node*> suspect_ops(const Pairing& pairing, std::span<const UnitPair> witnesses,
                                     const std::vector<size_t>& among, double tolerance);

}  // namespace traindiff::commands::parity::inference
