#pragma once

#include "base/error.hpp"
#include "base/files.hpp"

namespace traindiff::inline base {

// Enters a folder for a while, since a process starts in that of its parent.
class WorkingFolder {
 public:
  explicit WorkingFolder(const fs::path& folder) {
    std::error_code error;
    fs::current_path(folder, error);
    if (error) throw Error("cannot enter " + folder.string() + ": " + error.message());
  }
  WorkingFolder(const WorkingFolder&) = delete;
  WorkingFolder& operator=(const WorkingFolder&) = delete;
  ~WorkingFolder() {
    std::error_code ignored;
    fs::current_path(before_, ignored);
  }

 private:
  fs::path before_ = fs::current_path();
};

}  // namespace traindiff::inline base
