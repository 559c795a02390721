#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "recorder/session.hpp"

namespace traindiff::recorder {

// Keeps each marked training of this process as a recording, in a temporary folder.
class MarkStore {
 public:
  MarkStore();

  // A new folder in which a session can record.
  fs::path begin(const std::string& label);
  // Completes it. `session` has recorded there, or into the launcher's `recording` if there is one.
  void end(const Session& session, const fs::path& recording);

  // Throws an Error that lists the labels if this one has not ended.
  const fs::path& folder_of(const std::string& label) const;
  fs::path new_scratch_path();

  // False in a forked child, which leaves its parent's alone.
  bool is_ours() const;
  void remove() const;

 private:
  fs::path root_;
  pid_t owner_;
  int paths_ = 0;
  std::string open_label_;
  fs::path open_folder_;
  std::map<std::string, fs::path> folders_;
};

}  // namespace traindiff::recorder
