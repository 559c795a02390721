#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace traindiff::workspace {

// The files that --artifacts names. They are found by their times and not by the ledger, so they
// may be written by any program, even on another machine.
class NamedFiles {
 public:
  // Make it just before the run. `workspace` holds our own files, which never match.
  NamedFiles(std::vector<std::string> patterns, fs::path workspace);

  struct Matches {
    std::vector<std::vector<fs::path>> written;  // for each file or folder that matched
    std::vector<fs::path> stale;
    std::vector<std::string> unmatched;  // patterns
  };
  Matches find() const;

 private:
  std::vector<fs::path> files_at(const fs::path& path) const;

  std::vector<std::string> patterns_;
  fs::path workspace_;
  std::map<fs::path, int64_t> changed_before_;
};

}  // namespace traindiff::workspace
