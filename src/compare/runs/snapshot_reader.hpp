#pragma once

#include <vector>

#include "recording/log_format.hpp"

namespace traindiff::compare {

// The snapshots of one training in order, from a recording or from a baseline.
class SnapshotReader {
 public:
  virtual ~SnapshotReader() = default;

  // Moves to the next snapshot; false at the end.
  virtual bool advance() = 0;

  virtual const Snapshot& snapshot() const = 0;
  // With steps counted from the start of the training, and not of its lane.
  virtual Moment aligned_moment() const = 0;
  // Whether --every has left the state out of this snapshot.
  virtual bool is_thinned() const = 0;

  // The process that made the snapshot, whose own ids the entries have.
  virtual const Place& place() const = 0;
  virtual const std::vector<Declaration>& declarations() const = 0;
  virtual bool is_last_part() const = 0;
  virtual bool has_later_updates() const = 0;
};

}  // namespace traindiff::compare
