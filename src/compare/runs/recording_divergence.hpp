#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "recording/recording.hpp"

namespace traindiff {

// One tensor at one moment of one run.
struct Sighting {
  Place place;
  Moment moment;
  Declaration tensor;
  Entry entry;
};

// A tensor whose two sides differ. One side is absent where that run lacks the tensor.
struct Mismatch {
  std::optional<Sighting> a;
  std::optional<Sighting> b;
  std::optional<int64_t> first_step;

  const Sighting& either() const { return a ? *a : *b; }
};

// How one rank begins to differ between two runs.
struct RankDeparture {
  int64_t step = 0;
  size_t tensors = 0;  // that differ at this step, batches and generators included
};

// Where two recordings part, judged by digests alone.
struct RecordingDivergence {
  // The first mismatch of each tensor of the training state, earliest first. Of a job with many
  // ranks, these lists keep only some thousands.
  std::vector<Mismatch> first;
  // The same for batches and generators.
  std::vector<Mismatch> evidence;
  std::vector<Mismatch> final;
  uint64_t unlisted_final = 0;
  std::map<int, RankDeparture> by_rank;  // those whose training state differs
  // How the runs differ in their processes or their numbers of steps, or "".
  std::string extent;
  std::optional<int64_t> first_unshared_step;
  bool same_batches_in_another_order = false;
  std::vector<std::string> uncompared;       // bystanders that only one run has
  std::vector<std::string> copies_of_start;  // bystanders that hold what each process began with
  uint64_t tensors = 0;                      // in the final state
  uint64_t elements = 0;

  bool differs() const { return !first.empty() || !extent.empty(); }
};

using NamePredicate = std::function<bool(const std::string& name)>;

// One pass over the logs of both. Tensors that `wanted` refuses are left out.
RecordingDivergence find_divergence(const Recording& a, const Recording& b,
                                    const NamePredicate& wanted = {}, bool list_all_final = false);

}  // namespace traindiff
