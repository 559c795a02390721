#pragma once

#include <optional>
#include <vector>

#include "compare/runs/snapshot_reader.hpp"
#include "recording/log_reader.hpp"
#include "recording/recording.hpp"

namespace traindiff::compare {

// Processes that trained one after another, to be read as one training.
using Chain = std::vector<const Training*>;

struct ChainPair {
  Chain a;  // empty where this run has no counterpart
  Chain b;
};

// Pairs ranks with ranks. Processes of one rank that trained at the same time took their lanes by
// chance, so they are paired by what they computed.
std::vector<ChainPair> pair_chains(const Recording& a, const Recording& b);

// The step at which the chain ends, counted from its start.
int64_t length_of(const Chain& chain);

class ChainReader final : public SnapshotReader {
 public:
  ChainReader(const Recording& recording, Chain chain);

  bool advance() override;
  const Snapshot& snapshot() const override { return snapshot_; }
  Moment aligned_moment() const override {
    return {snapshot_.moment.step - offset_ + chain_[part_]->shift, snapshot_.moment.phase};
  }
  bool is_thinned() const override;
  const Place& place() const override { return chain_[part_]->place; }
  const std::vector<Declaration>& declarations() const override { return log_->declarations(); }
  bool is_last_part() const override { return part_ + 1 == chain_.size(); }
  bool has_later_updates() const override;

 private:
  Chain chain_;
  int64_t every_;
  int64_t offset_;
  size_t part_ = 0;
  std::optional<LogReader> log_;
  Snapshot snapshot_;
};

}  // namespace traindiff::compare
