#pragma once

#include <string>

#include "base/files.hpp"

namespace traindiff::workspace {

// Makes the folder that --out names, if need be, and gives its whole path. Only its owner can enter
// it, since a recording holds what the command printed and saved.
fs::path make_out_folder(const fs::path& folder);
[[noreturn]] void throw_not_empty(const fs::path& folder);

// Makes the folder, or accepts an empty one. Never takes one that holds files.
fs::path claim_folder(const fs::path& folder);

// The folder for the recordings of one command: `out` if given, else a new one in the user's cache,
// from which the oldest are pruned.
class Workspace {
 public:
  explicit Workspace(const std::string& out);

  const fs::path& folder() const { return folder_; }

  fs::path next_run();
  int launches() const { return launches_; }

 private:
  fs::path folder_;
  FileDescriptor in_use_;  // a lock that keeps other launchers from pruning the folder
  int launches_ = 0;
};

// "run-001", then "run-002": equal lengths keep the runs' environments the same size.
fs::path run_folder(const fs::path& workspace, int number);

// A new private folder, whose name sorts by the time at which it was made.
fs::path new_dated_folder(const fs::path& parent);

// It tells apart the machines that share a folder.
std::string host_name();

// $XDG_CACHE_HOME/traindiff, or its usual stand-ins.
fs::path cache_folder();

}  // namespace traindiff::workspace
