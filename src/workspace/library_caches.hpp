#pragma once

#include <vector>

#include "base/files.hpp"
#include "recording/manifest.hpp"

namespace traindiff::workspace {

// Where libraries keep downloads and compiled code, for a command with this environment.
class LibraryCaches {
 public:
  explicit LibraryCaches(const Settings& environment);

  // What a launch adds there stays, and is no result of it.
  bool hold(const fs::path& path) const;

  // A cache of a library that is not known here, or of the script. What two runs put there alike
  // is taken for a download; anything else may be a draw that the next run would find.
  bool may_hold(const fs::path& path) const;

 private:
  std::vector<fs::path> known_;
  std::vector<fs::path> possible_;
};

// Installed packages and Python's compiled modules: undone like other files, but no result.
bool is_code(const fs::path& path);

}  // namespace traindiff::workspace
