#pragma once

#include <map>
#include <set>
#include <vector>

#include "workspace/launch_journal.hpp"

namespace traindiff::workspace {

// The working folder before a program runs that the preloaded library cannot enter. Comparing it
// afterwards shows what changed, but not who changed it.
class FolderSurvey {
 public:
  struct Change {
    fs::path path;
    bool was_there = false;
    bool is_there = false;
    fs::path old_self;  // empty if there is none
  };

  // Keeps what old selves it can afford in `store`, unless that is empty.
  FolderSurvey(fs::path store, std::vector<fs::path> excluded);

  // Of files at and below `explained`, none is listed.
  std::vector<Change> changes_beside(const std::set<fs::path>& explained) const;

 private:
  std::map<fs::path, FileStatus> list() const;
  void keep_old_selves();

  fs::path store_;
  std::vector<fs::path> excluded_;
  std::map<fs::path, FileStatus> before_;
  std::map<fs::path, fs::path> old_selves_;
};

}  // namespace traindiff::workspace
