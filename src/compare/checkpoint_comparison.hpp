#pragma once

#include "compare/name_filter.hpp"
#include "formats/checkpoint.hpp"
#include "report/report.hpp"
#include "tensor/tolerance.hpp"

namespace traindiff {

// By default: every tensor, bit for bit.
struct CompareOptions {
  Tolerance tolerance;
  NameFilter filter;
  Progress progress;
};

// The error of a comparison in which the filter took no tensor.
inline constexpr const char* kNothingSelected =
    "--include and --exclude leave no tensor; 'traindiff hash' lists the names";

// The verdict is identical, close or different; or inconclusive, if there was no tensor to compare
// or one could not be decoded. Throws an Error if a file cannot be read.
Report compare_checkpoints(const Checkpoint& a, const Checkpoint& b, const CompareOptions& options);

// "--rtol 1e-05 --ulp 2".
std::string tolerance_text(const Tolerance& tolerance);

}  // namespace traindiff
