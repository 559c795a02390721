#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "recording/recording.hpp"
#include "result/findings/shared.hpp"

namespace traindiff::compare {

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
  std::map<int, RankDeparture> by_rank;        // those whose training state differs
  std::optional<finding::StepCounts> lengths;  // of the first rank on which they differ
  std::vector<std::string> loose_outputs;      // the names of those that differ
  bool has_unpaired_evaluations = false;
  std::optional<int64_t> split_step;            // by a resume, so that its losses cannot be paired
  std::vector<std::string> unfinished_outputs;  // loose ones that differ in runs that were stopped
  bool same_batches_in_another_order = false;
  std::vector<std::string> uncompared;       // bystanders that only one run has
  std::vector<std::string> copies_of_start;  // bystanders that hold what each process began with
  uint64_t tensors = 0;                      // in the final state, or in all forward passes
  uint64_t elements = 0;

  // Notes the first pair of lengths that differ.
  void add_lengths(const finding::StepCounts& steps) {
    if (steps.a != steps.b && !lengths) lengths = steps;
  }

  bool differs() const { return !first.empty() || lengths || !loose_outputs.empty(); }
};

using NamePredicate = std::function<bool(const std::string& name)>;

// A tensor as both sides have it at one moment.
struct Meeting {
  const Declaration& tensor;
  const Declaration& tensor_in_b;  // which may have another dtype
  const Entry* a;                  // null where that side lacks it
  const Entry* b;
  int64_t step;
  bool is_final;
  bool is_equal;
};
using Observer = std::function<void(const Meeting&)>;

// The names that only one side has, or under which the sides have other sums.
template <typename Sum>
std::vector<std::string> names_that_differ(const std::map<std::string, Sum>& a,
                                           const std::map<std::string, Sum>& b) {
  std::vector<std::string> names;
  for (const auto& [name, sum] : a) {
    if (!b.contains(name) || b.at(name) != sum) names.push_back(name);
  }
  for (const auto& [name, sum] : b) {
    if (!a.contains(name)) names.push_back(name);
  }
  return names;
}

// One pass over the logs of both. Tensors that `wanted` refuses are left out.
RecordingDivergence find_divergence(const Recording& a, const Recording& b,
                                    const NamePredicate& wanted = {}, bool list_all_final = false,
                                    const Observer& observe = {});

}  // namespace traindiff::compare
