#pragma once

#include "commands/compare/assembly.hpp"
#include "recording/start_values.hpp"

namespace traindiff::commands::parity {

// A file of values for side B's agent to put in along the way. A NaN leaves the script's own.
class GivenValues {
 public:
  explicit GivenValues(fs::path path) : writer_(std::move(path)) {}

  // Step 0 is for what belongs to no step.
  void add(int rank, int64_t step, const std::string& key, DType dtype, const Shape& shape,
           const compare::Values& values);

  // Each share, under `prefix`, its key or else its name, and `suffix`.
  void add(int64_t step, const Assembly& assembly, const compare::Values& whole,
           const std::string& prefix = "", const std::string& suffix = "");

 private:
  StartWriter writer_;
};

}  // namespace traindiff::commands::parity
