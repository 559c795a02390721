#pragma once

#include "recording/recording.hpp"

namespace traindiff::workspace {

// The first runs that the latest earlier traindiff made of the same command in the same folder.
struct EarlierRuns {
  std::vector<Recording> runs;
  FileDescriptor lock;  // keeps them from being pruned
};

// Like `run`, which is in the cache or elsewhere. Those from before the last hour are passed over.
EarlierRuns earlier_runs_like(const Recording& run);

}  // namespace traindiff::workspace
