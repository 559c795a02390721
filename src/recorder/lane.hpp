#pragma once

#include "recording/layout.hpp"

namespace traindiff::recorder {

// This process's claim on the first free lane of its rank. The kernel frees it when the process
// ends, and the next process to train there continues the count of steps.
class Lane {
 public:
  Lane(const fs::path& recording, int rank, bool is_passes);

  const Place& place() const { return place_; }
  int64_t steps() const { return state_.steps; }
  bool stopped() const { return state_.stopped != 0; }
  void count_step();
  void mark_stopped();

 private:
  void publish() const;

  FileDescriptor file_;
  Place place_;
  layout::LaneState state_;
};

}  // namespace traindiff::recorder
