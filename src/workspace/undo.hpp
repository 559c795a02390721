#pragma once

#include <string>
#include <vector>

#include "workspace/launch_ledger.hpp"

namespace traindiff::workspace {

// A file that is not as it was before a launch.
struct LeftFile {
  enum class Reason : uint8_t { kAnotherProgram, kSharedRows, kUnwatchedProgram };

  fs::path path;
  Reason reason = Reason::kAnotherProgram;
  bool was_there = true;
  fs::path old_self;  // where that now lies for good; empty if it needed no keeping, or is lost
};

// Takes back the events of a sealed launch, last first. What another program has changed since is
// left alone, and the old self that would have replaced it goes into `shelter`.
//
// It may be killed at any point and called again. If it throws, nothing has been lost either.
std::vector<LeftFile> undo(LaunchLedger& launch, const fs::path& shelter);

}  // namespace traindiff::workspace
