#pragma once

#include "commands/compare/align/draws.hpp"
#include "commands/compare/launcher.hpp"
#include "commands/compare/study.hpp"

namespace traindiff::commands::parity {

// Gives side B the seeds, the batches and the random draws of A. The runs must outlive it.
class Alignment {
 public:
  // `own_b` is a run of B as it is. Later runs of B are aligned.
  Alignment(SideLauncher& launcher, const FullRun& a, const FullRun& own_b);

  // True if that run has shown what more to give, so that B must run again.
  bool improve(const Study& study);

  finding::Aligned given() const { return given_; }
  bool has_aligned_draws(const FullRun& b) const { return draws_.are_given_in(b); }
  // Whether B has made its own batches, from the examples that A had and with no random numbers.
  bool has_same_examples(const FullRun& b) const;
  // What a PyTorch script has computed from its batch before the model got it has stayed its own.
  bool may_be_partial() const { return may_be_partial_; }

 private:
  SideLauncher& launcher_;
  const FullRun& a_;
  const FullRun& own_b_;
  DrawPairing draws_;
  finding::Aligned given_;
  bool has_tried_batches_ = false;
  bool has_reordered_ = false;
  bool may_be_partial_ = false;
};

// The request that replaces B's seeds with A's.
request::Align seeds_for(const Recording& a, const Recording& b);

// Whether a loader of B's shuffles a later epoch as it did the first.
bool repeats_its_order(const FullRun& run);

}  // namespace traindiff::commands::parity
