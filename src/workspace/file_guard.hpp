#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include <array>
#include "workspace/undo.hpp"

namespace traindiff::workspace {

// Lets the launches of one command change the user's files, and takes their changes back: when
// asked, when it is destroyed, and through a guardian process if the launcher is killed. What even
// the guardian could not finish, as after a power cut, the next command does.
//
// Only one exists for a working folder at a time; a second waits.
class FileGuard {
 public:
  FileGuard(fs::path workspace, const Settings& environment);
  FileGuard(const FileGuard&) = delete;
  FileGuard& operator=(const FileGuard&) = delete;
  ~FileGuard();

  using Launch = std::shared_ptr<LaunchLedger>;

  // The ledger for a launch that starts from the files as they now are.
  Launch begin(const Settings& environment);

  // Makes the files as they were at the start; or as `launch` left them, which must then be the
  // only launch in place, or have been through `save_result`.
  void reset();
  void reset_to(const Launch& launch);

  // Removes files, and folders that are then empty, as a launch would: until the next `reset`.
  void hide(std::vector<fs::path> paths);

  // What is in place stays there for good.
  void keep();

  // What could not be put back so far. The destructor prints what was not taken.
  std::vector<LeftFile> take_left() { return std::exchange(left_, {}); }

 private:
  void start_guardian();
  LaunchJournal new_journal(std::set<std::string> names);

  fs::path workspace_;
  LibraryCaches caches_;
  std::array<FileDescriptor, 2> folder_locks_;
  fs::path store_;
  FileDescriptor store_lock_;
  FileDescriptor lifeline_;
  pid_t guardian_ = -1;
  int journals_ = 0;
  std::vector<Launch> in_place_;
  std::vector<LeftFile> left_;
};

// A sentence for each kind of file that could not be put back.
std::vector<std::string> warnings_about(const std::vector<LeftFile>& left);

}  // namespace traindiff::workspace
