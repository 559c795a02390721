#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

#include "base/files.hpp"

namespace traindiff {

// Moves files that runs were seen to create out of the way, and puts them back.
//
// Nothing is deleted: where a later run has made the same path again, its file goes into the store
// and the first is put back. Each move is written to a journal first. A guardian process replays
// the journal if the launcher dies, and `put_back_abandoned` does so after a power cut.
class SetAside {
 public:
  SetAside() = default;
  SetAside(const SetAside&) = delete;
  SetAside& operator=(const SetAside&) = delete;
  ~SetAside();

  // `overflow` takes the later versions in the end.
  void move_away(const std::set<fs::path>& paths, const fs::path& overflow);

 private:
  void open_store(const fs::path& overflow);

  fs::path store_;
  fs::path overflow_;
  std::set<fs::path> journalled_;
  FileDescriptor lock_;
  FileDescriptor lifeline_;
  pid_t guardian_ = -1;
};

// Moves `path`, if it is there, into a numbered folder within `overflow`, for good.
void keep_later_version(const fs::path& path, const fs::path& overflow);

// Finishes what a launcher that died with its guardian left undone.
void put_back_abandoned();

}  // namespace traindiff
