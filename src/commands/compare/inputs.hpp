#pragma once

#include <map>
#include <optional>
#include <string>

#include "commands/compare/study.hpp"

// What the two sides were given, as opposed to what they compute: batches and random numbers.
namespace traindiff::commands::parity {

struct BatchMismatch {
  int64_t step = 0;
  std::string name_in_a;
  std::string name_in_b;
  // The inputs agree, so it is what the script makes of the examples that differs, as its labels.
  bool has_same_examples = false;
};

struct BatchCheck {
  bool could_compare = false;
  std::optional<BatchMismatch> first_mismatch;
};

// Batches are compared as sets of values, so their layout and the order of examples do not count.
BatchCheck check_batches(const Study& study);

// By rank: the number of its share of the batch. Ranks that work on the same examples have one.
std::map<int, int64_t> data_shares(const FullRun& run);
// The same for what their loaders deliver, of which each may take a part.
std::map<int, int64_t> loader_shares(const FullRun& run);

// The first op that draws random numbers in the forward pass, as dropout does.
std::optional<note::RandomOp> first_random_op(const FullRun& run);

// Runs of one framework whose generators or keys are in one state have drawn the same masks.
bool drew_same_numbers(const Study& study);

// Whether either side has drawn random numbers before it computes this in the first step.
bool follows_random_op(const Study& study, const Track& track);

// Whether the first difference is where, and as large as, other random numbers would make it.
bool is_due_to_random_ops(const Study& study);

}  // namespace traindiff::commands::parity
