#pragma once

#include <algorithm>
#include <vector>

namespace traindiff::inline base {

// The upper of the two middle values; 0 for none.
inline double median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace traindiff::inline base
