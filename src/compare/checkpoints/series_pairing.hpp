#pragma once

#include <string>
#include <vector>

#include "formats/series.hpp"

namespace traindiff {

struct EntryPair {
  const Series::Entry* a = nullptr;  // null where that side lacks the checkpoint
  const Series::Entry* b = nullptr;

  const std::string& name() const { return (a ? a : b)->name; }
};

struct SeriesPairing {
  std::vector<EntryPair> pairs;  // in step order
  std::vector<std::string> skipped;
};

// Pairs by path; by path without the format; by step and the path without its other numbers, which
// may be time stamps; and last by step alone. Never by modification time.
SeriesPairing pair_series(const Series& a, const Series& b);

}  // namespace traindiff
