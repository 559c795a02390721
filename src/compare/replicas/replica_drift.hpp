#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/runs/recording_divergence.hpp"
#include "result/finding.hpp"

namespace traindiff::compare {

// Copies of a tensor that should be equal across the ranks of one run, and are not. In each
// mismatch, `a` is on a usual rank and `b` on an odd one.
struct ReplicaDrift {
  Mismatch first;
  std::vector<int> usual_ranks;
  std::vector<int> odd_ranks;
  std::string basis;  // why they should be equal
  bool has_equal_gradient = false;
  std::optional<Mismatch> setting;  // of the optimizer, if one differs at that step
  std::vector<Mismatch> final;

  bool has_majority() const { return usual_ranks.size() > odd_ranks.size(); }
};

struct ReplicaCheck {
  std::optional<ReplicaDrift> drift;  // the earliest
  size_t ranks = 0;                   // of the largest job
  size_t replicated = 0;              // the tensors that were compared across its ranks
  std::vector<std::string> own;       // parameters and buffers that differ by rank, and may
  Findings warnings;                  // drift that is probably meant
};

// Compares the ranks of one run with each other, in one pass over their logs.
ReplicaCheck check_replicas(const Recording& recording, const NamePredicate& wanted = {});

}  // namespace traindiff::compare
