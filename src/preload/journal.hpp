#pragma once

#include <csignal>

#include "preload/file_status.hpp"

namespace traindiff::preload {

int open_journal(const char* folder, int flags);

// Removes what `Journal::add` has kept under that name.
void discard_old_self(const char* kept);

// The journal in `folder`, locked against every other thread and process while this object lives,
// so that events stand in the order of their calls. It is opened anew each time, because programs
// close descriptors that they do not know.
class Journal {
 public:
  explicit Journal(const char* folder);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // Returns the event's offset, or 0 with errno set. With `event.kept`, the old self of `path` is
  // stored first: as a second name of the same file where `is_leaving`, else as a copy.
  int64_t add(Event event, const char* path = "", const char* other = "", bool is_leaving = false);

  // Says which file the event at `offset` has made.
  void identify(int64_t offset, const FileStatus& made) const;
  // Replaces an event that has no paths.
  void amend(int64_t offset, const Event& event) const;
  void set_extra(int64_t offset, int64_t extra) const;

  // Forgets what this object has added, since the call failed.
  void take_back();

  // Tells the launcher that `path` could not be noted or kept.
  void report_failure(const char* path, int number) const;

  Slot slot_of(uint64_t file) const;
  void store(const Slot& slot) const;

  bool keeps() const { return keeps_; }

 private:
  void path_in_folder(int64_t offset, PathBuffer& path) const;
  bool keep(const Event& event, const char* path, bool is_leaving) const;
  // Where the slot of `file` is or would go; 0 if the table is too full.
  int64_t find_slot(uint64_t file, Slot& slot) const;

  const char* folder_;
  sigset_t signals_{};
  int descriptor_ = -1;
  int open_error_ = 0;
  int64_t start_ = 0;
  int64_t end_ = 0;
  bool keeps_ = true;
};

}  // namespace traindiff::preload
