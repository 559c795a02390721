#pragma once

#include <string>
#include <vector>

#include "formats/series.hpp"
#include "result/finding.hpp"

namespace traindiff::compare {

struct EntryPair {
  const formats::Series::Entry* a = nullptr;  // null where that side lacks the checkpoint
  const formats::Series::Entry* b = nullptr;

  const std::string& name() const { return (a ? a : b)->name; }
};

struct SeriesPairing {
  std::vector<EntryPair> pairs;  // in step order
  Findings skipped;
};

// Pairs by path; by path without the format; by step and the path without its other numbers, which
// may be time stamps; and last by step alone. Never by modification time.
SeriesPairing pair_series(const formats::Series& a, const formats::Series& b);

}  // namespace traindiff::compare
