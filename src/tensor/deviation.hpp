#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace traindiff::inline tensor {

// One element on both sides, as the shortest text that tells the values apart.
struct Sample {
  std::vector<int64_t> index;
  std::string a;
  std::string b;
};

// How two tensors of one shape differ. The maxima are over the mismatched elements; a NaN against
// anything else makes max_abs and max_rel NaN.
struct Deviation {
  uint64_t mismatched = 0;
  double max_abs = 0;
  double max_rel = 0;               // |a - b| / max(|a|, |b|)
  std::optional<uint64_t> max_ulp;  // absent across dtypes
  std::optional<Sample> worst;      // the element with the largest absolute deviation
  std::vector<Sample> samples;      // the first few mismatches
};

}  // namespace traindiff::inline tensor
