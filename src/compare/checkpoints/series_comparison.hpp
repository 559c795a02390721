#pragma once

#include "compare/checkpoints/checkpoint_comparison.hpp"
#include "formats/series.hpp"

namespace traindiff::compare {

// Compares checkpoint by checkpoint in step order, and names the first that differs. A checkpoint
// that one side lacks is a difference.
Report compare_series(formats::Series a, formats::Series b, const CompareOptions& options);

// Removes the files that the patterns of --ignore take, and returns their names.
std::vector<std::string> remove_ignored(formats::Series& series,
                                        const std::vector<std::string>& patterns);

}  // namespace traindiff::compare
