#include "packages/scratch_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "workspace/workspace.hpp"

namespace traindiff::packages {

ScratchFolder::ScratchFolder() {
  const fs::path parent = workspace::make_out_folder(workspace::cache_folder()) / "environments";
  make_private_folder(parent);
  // So that no other command takes ours for a leftover before it is locked.
  const FileDescriptor turn = open_file(parent, O_RDONLY | O_DIRECTORY);
  ::flock(turn.get(), LOCK_EX);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(parent, ignored)) {
    const FileDescriptor other(::open(entry.path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (other && ::flock(other.get(), LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(entry.path(), ignored);
  }
  path_ = make_unique_folder(parent / "", "set XDG_CACHE_HOME to a folder with room");
  in_use_ = open_file(path_, O_RDONLY | O_DIRECTORY);
  ::flock(in_use_.get(), LOCK_EX);
}

// It holds links into the user's environments, which are removed and never followed.
ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace traindiff::packages
