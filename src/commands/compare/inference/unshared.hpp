#pragma once

#include "commands/compare/inference/tokens.hpp"

namespace traindiff::commands::parity::inference {

// What it means that some rows or tokens reach only one side's model.
struct Unshared {
  Finding difference;
  std::optional<size_t> first_in_b;  // the unit at which that shows
  Findings doubts;
  Findings skipped;

  bool is_empty() const { return !difference && doubts.empty() && skipped.empty(); }
};

Unshared judge_unshared(const Pairing& pairing, const Tokens& tokens, const Allowance& allowance);

}  // namespace traindiff::commands::parity::inference
