#pragma once

#include <optional>
#include <vector>

#include "recording/log_reader.hpp"
#include "recording/recording.hpp"

namespace traindiff {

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

// The snapshots of a chain, in order.
class ChainReader {
 public:
  ChainReader(const Recording& recording, Chain chain);

  // Moves to the next snapshot; false at the end.
  bool advance();

  const Snapshot& snapshot() const { return snapshot_; }
  // With steps counted from the start of the chain, and not of its lane.
  Moment aligned_moment() const {
    return {snapshot_.moment.step - offset_ + chain_[part_]->shift, snapshot_.moment.phase};
  }
  // Whether --every has left the state out of this snapshot.
  bool is_thinned() const;
  const Place& place() const { return chain_[part_]->place; }
  const std::vector<Declaration>& declarations() const { return log_->declarations(); }
  bool is_last_part() const { return part_ + 1 == chain_.size(); }
  bool has_later_updates() const;

 private:
  Chain chain_;
  int64_t every_;
  int64_t offset_;
  size_t part_ = 0;
  std::optional<LogReader> log_;
  Snapshot snapshot_;
};

}  // namespace traindiff
