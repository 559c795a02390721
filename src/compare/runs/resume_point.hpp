#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compare/runs/chains.hpp"
#include "result/finding.hpp"

namespace traindiff::compare {

// Where one run of a pair began a new process and the other did not, and the state around it.
struct ResumePoint {
  struct Value {
    Declaration tensor;
    Digest digest;
  };
  using State = std::map<std::string, Value>;  // by key

  int64_t step = 0;  // the last before the resume
  bool is_in_b = true;
  State straight;  // after that step
  State stopped;   // at the exit of the process that stopped, if it stopped there
  State restored;  // before the first update of the next
  std::map<std::string, int64_t> next_draws;  // the step at which the straight run next uses each
                                              // generator
  std::map<Digest, int64_t> batches;          // the straight run's, with the first step of each
};

// The last such point of this rank before `step`.
std::optional<ResumePoint> find_resume_point(const Recording& a, const Recording& b, int rank,
                                             int64_t step);

// A process of `resumed` may have loaded a checkpoint from some steps before the stop, or one that
// `straight` wrote. This finds that step by its parameters, renumbers the steps from there, and
// says which are thereby left uncompared.
Findings align_resumes(Recording& resumed, const Recording& straight);

}  // namespace traindiff::compare
