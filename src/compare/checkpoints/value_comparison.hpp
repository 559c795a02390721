#pragma once

#include <vector>

#include "compare/checkpoints/checkpoint_comparison.hpp"

namespace traindiff::compare {

// Shown for a value that one side lacks.
inline constexpr const char* kMissingValue = "missing";

// Adds to `report.scalars` a row for each plain value that differs, with what that means. A
// value that one side lacks differs if `lone_values_count`.
void compare_values(const std::vector<formats::PlainValue>& a,
                    const std::vector<formats::PlainValue>& b, bool lone_values_count,
                    const CompareOptions& options, Report& report);

// The first of A's results that B has after the next one, or "".
std::string first_out_of_order(const std::vector<formats::PlainValue>& a,
                               const std::vector<formats::PlainValue>& b);

// Whether the two have a name in common, as two saves of one kind do.
bool share_a_name(const std::vector<formats::PlainValue>& a,
                  const std::vector<formats::PlainValue>& b);

}  // namespace traindiff::compare
