#pragma once

#include "base/files.hpp"

namespace traindiff::packages {

// A folder in our cache for one command's environments. Those of killed commands are removed too.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  FileDescriptor in_use_;
};

}  // namespace traindiff::packages
