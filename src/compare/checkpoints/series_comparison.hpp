#pragma once

#include "compare/checkpoints/checkpoint_comparison.hpp"
#include "formats/series.hpp"

namespace traindiff {

// Compares checkpoint by checkpoint in step order, and names the first that differs. A checkpoint
// that one side lacks is a difference.
Report compare_series(const Series& a, const Series& b, const CompareOptions& options);

// Less the files that the patterns of --ignore take, which it lists as skipped.
Series without_ignored(Series series, const std::vector<std::string>& patterns);

}  // namespace traindiff
