#pragma once

#include "compare/checkpoints/name_filter.hpp"
#include "formats/checkpoint.hpp"
#include "result/report.hpp"
#include "tensor/tolerance.hpp"

namespace traindiff::compare {

// By default: every tensor, bit for bit.
struct CompareOptions {
  Tolerance tolerance;
  NameFilter filter;
  Progress progress;
  std::vector<std::string> ignored;  // patterns for files
  bool settings_may_differ = false;  // the two sides were given other commands or variables
  bool excuses_doubtful = false;     // values that may or may not be bookkeeping
  // Otherwise a plain value that one side lacks counts only between saves of one kind.
  bool lone_values_count = false;
};

// The verdict is identical, close or different; or inconclusive, if there was nothing to compare
// or a tensor could not be decoded. Throws an Error if a file cannot be read.
Report compare_checkpoints(const formats::Checkpoint& a, const formats::Checkpoint& b,
                           const CompareOptions& options);

// The headline for a verdict of identical or close.
finding::CheckpointsAgree agreement_of(const Report& report, const finding::Sides& sides,
                                       const CompareOptions& options);

}  // namespace traindiff::compare
