#pragma once

#include <vector>

#include "workspace/saved_files.hpp"

namespace traindiff::compare {

struct FilePair {
  const workspace::SavedFile* a = nullptr;  // null where that side has no such file
  const workspace::SavedFile* b = nullptr;
  // It is filed under a name that the other side uses for something else, as when each run sorts
  // other samples into "train" and "test".
  bool is_filed_elsewhere = false;

  const workspace::SavedFile& either() const { return *(a != nullptr ? a : b); }
};

// Pairs by name; by the name without stamps; by content; by the last name; by the name without its
// numbers; and what is left of each kind in the order in which it was written.
std::vector<FilePair> pair_files(const std::vector<workspace::SavedFile>& a,
                                 const std::vector<workspace::SavedFile>& b);

}  // namespace traindiff::compare
