#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/compare/full_run.hpp"

// Makes the values of a global batch from those of micro-batches, ranks and devices.
namespace traindiff::commands::parity {

// A stored activation, such as the input of one call of a layer.
struct Part {
  int rank = 0;
  int64_t member = 0;
  int64_t micro_batch = 0;
  std::string name;
  std::string key;
  Shape shape;
  DType dtype = DType::kFloat32;
  Digest digest;
};
using Parts = std::vector<Part>;

// Fills in what was stored, and puts the parts in order: by micro-batch, then by rank and device.
Parts stored_parts(const FullRun& run, int64_t step, Kind kind, Parts parts);

// Where each member runs a layer equally often in each micro-batch: the first calls, the second
// calls, and so on. Otherwise all of them together.
std::vector<Parts> by_call(const Parts& parts);

struct Join {
  Assembly assembly;
  size_t axis = 0;  // of the examples
};

// The likeliest first: along the examples, and then as tensor parallelism has it.
std::vector<Join> ways_to_join(const Parts& parts);

// Whether they are the same but for the length that sequences are padded to. If so, both get the
// greater.
bool pad_alike(Assembly& x, Assembly& y);

// For each example of `b`, its place in `a`; nothing unless each has its own, told from the others.
// Both have examples along their first axis.
std::optional<std::vector<int64_t>> order_of_examples(const compare::Values& a,
                                                      const Assembly& of_a,
                                                      const compare::Values& b,
                                                      const Assembly& of_b);

}  // namespace traindiff::commands::parity
