#pragma once

#include <optional>
#include <string>
#include <vector>

#include "baselines/baseline.hpp"
#include "result/findings/shared.hpp"
#include "result/history.hpp"

namespace traindiff::baselines {

// Where a run parts from a baseline, judged by digests alone. It points into both.
struct BaselineDivergence {
  // A listed tensor. One side is null where that side lacks it.
  struct Pair {
    const Baseline::Part* part = nullptr;
    const Baseline::Item* a = nullptr;
    const Baseline::Item* b = nullptr;
    std::optional<int64_t> first_step;

    const Declaration& tensor() const { return (a != nullptr ? a : b)->tensor; }
  };

  struct First {
    const Baseline::Part* part = nullptr;
    Moment moment;
    std::vector<Kind> kinds;    // in the order in which a step computes them
    std::vector<Pair> tensors;  // in that order too; none at a step without marks
    std::string loss_a;
    std::string loss_b;
    std::optional<int64_t> other_batch;  // the first step with one, if no later
    std::vector<Pair> parameters;        // the first to differ, at this step or a later one
  };

  std::optional<First> first;
  std::vector<Pair> final;
  std::set<Kind> unlisted_final_kinds;         // they differ, in tensors that have no name here
  std::optional<finding::StepCounts> lengths;  // of the first training in which they differ
  std::vector<std::string> unpaired_files;
  std::vector<std::string> uncompared;     // bystanders that only one side has
  std::vector<std::string> loose_outputs;  // the names of those that differ
  History history;

  bool differs() const { return first || lengths || !loose_outputs.empty(); }
};

// Both have the same `detail`. Where `run_was_cut_short`, only its steps are compared.
BaselineDivergence find_divergence(const Baseline& stored, const Baseline& run,
                                   bool run_was_cut_short);

}  // namespace traindiff::baselines
