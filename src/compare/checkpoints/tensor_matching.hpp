#pragma once

#include <string>
#include <vector>

#include "compare/checkpoints/name_filter.hpp"
#include "formats/checkpoint.hpp"
#include "result/finding.hpp"
#include "tensor/blocks.hpp"

namespace traindiff::compare {

struct TensorMatching {
  // In the order of the first checkpoint, then what only the second has. A missing side is null.
  std::vector<TensorPair> pairs;
  std::vector<std::string> filtered_out;
  Findings notes;
};

// Pairs equal names first, then names that differ only in wrapper prefixes, where that is
// unambiguous. A tensor whose counterpart is unreadable is left out.
TensorMatching match_tensors(const formats::Checkpoint& a, const formats::Checkpoint& b,
                             const NameFilter& filter);

}  // namespace traindiff::compare
