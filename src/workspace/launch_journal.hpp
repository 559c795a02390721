#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "preload/ledger.hpp"

namespace traindiff::workspace {

using preload::Act;
using preload::FileStatus;
using preload::Stamp;

struct JournalEvent : preload::Event {
  int64_t offset = 0;
  std::string path;
  std::string other;
};

// The launcher's side of the journal that the preloaded library writes for one launch.
class LaunchJournal {
 public:
  struct Setup {
    fs::path workspace;
    bool keeps = true;            // old selves, so that the launch can be undone
    std::set<std::string> names;  // of files whose every use is to be noted
  };
  static LaunchJournal create(const fs::path& folder, const Setup& setup);
  explicit LaunchJournal(fs::path folder);

  const fs::path& folder() const { return folder_; }
  fs::path old_self(const JournalEvent& event) const;
  // For changes that the launcher makes itself. It points into this object.
  preload::Ledger ledger() const { return {folder_.c_str(), ""}; }

  preload::Header header() const;
  // The events that no earlier call has given; nothing while a process stays busy with one.
  std::optional<std::vector<JournalEvent>> read_on();

  // For events without paths. Nothing is said if the disk has no room.
  void add(const preload::Event& event) const;
  void amend(const JournalEvent& event) const;

  void leave(uint64_t file, bool is_shared = false) const;
  void mark_answered(int64_t offset) const;
  void mark_restoring(int64_t offset) const;
  void mark_undone_from(int64_t offset) const;

  // Shows a later recovery until when the launch was running.
  void touch() const;
  int64_t touched_ns() const;

 private:
  template <typename T>
  void write_field(size_t offset, T value) const;

  fs::path folder_;
  FileDescriptor file_;
  int64_t read_to_ = preload::kEventsOffset;
};

// Below the working folder, or else absolute.
std::string shown_name(const fs::path& path);

inline FileStatus status_of(const fs::path& path) { return preload::status_of(path.c_str()); }
inline bool is_within(const fs::path& path, const fs::path& folder) {
  return preload::is_within(path.native(), folder.native());
}

}  // namespace traindiff::workspace
