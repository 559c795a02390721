#include "experiment/boundary.hpp"

#include <set>

namespace traindiff::experiment {

void narrow(Boundary& boundary, const std::function<Stand(size_t)>& stand_of) {
  std::set<size_t> skipped;
  while (true) {
    // Broken releases come in rows, so it takes the middle of the longest stretch without one.
    Boundary longest;
    size_t start = boundary.before;
    for (size_t end = start + 1; end <= boundary.after; ++end) {
      if (end < boundary.after && !skipped.contains(end)) continue;
      if (end - start > longest.after - longest.before) longest = {start, end};
      start = end;
    }
    if (longest.after - longest.before < 2) return;
    const size_t place = (longest.before + longest.after) / 2;
    const Stand stand = stand_of(place);
    if (stand == Stand::kUntestable) skipped.insert(place);
    if (stand == Stand::kBefore) boundary.before = place;
    if (stand == Stand::kAfter) boundary.after = place;
  }
}

}  // namespace traindiff::experiment
