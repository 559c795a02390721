#pragma once

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>

#include "workspace/launch_journal.hpp"

namespace traindiff::workspace {

struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  auto operator<=>(const ByteRange&) const = default;
};

// What the events of one launch add up to. The verdict, the undo and the redo all read it.
class FileHistory {
 public:
  // A stretch in which the content of a file was the launch's to change.
  struct Tenure {
    int64_t offset = 0;  // of the event that began it
    bool appends = false;
    int64_t earlier_openings = 0;
    bool is_open = true;
    std::optional<Stamp> closed;      // how the launch left the file, if that is known
    std::optional<uint64_t> ending;   // the hash of its last bytes then
    std::vector<ByteRange> appended;  // the launch's own, without other programs' rows
    std::optional<int64_t> blind_from;
    bool is_torn = false;  // a process was killed as it appended, and its row was not found

    // `appended`, for a file of this size that may have lost its name before it was seen to close.
    std::vector<ByteRange> appended_until(int64_t size) const;
  };

  // One file, folder or link, whatever its names.
  struct File {
    uint64_t identity = 0;
    uint64_t identity_of_copy = 0;  // that an undo has put in its place
    uint32_t mode = 0;
    int64_t first_offset = 0;
    Stamp first_stamp;
    std::string first_path;
    std::string target;  // of a symbolic link that the launch made
    bool is_made = false;
    bool is_truncated = false;
    bool replaces_old = false;  // it has the name of something that the launch removed
    bool stays = false;
    bool is_shared = false;  // another program added rows that cannot be told from the launch's
    int64_t openings = 0;    // for writing
    std::vector<Tenure*> tenures;

    bool is(const FileStatus& found) const {
      return found.exists && (found.identity == identity || found.identity == identity_of_copy);
    }
    // Its new content is what `appended` gives, and the rest is older or another program's.
    bool is_only_appended_to() const;
    std::vector<ByteRange> appended() const;
  };

  struct Step {
    JournalEvent event;
    File* file = nullptr;
    const Tenure* tenure = nullptr;  // the file's latest, once this event has happened
  };

  FileHistory() = default;
  FileHistory(const FileHistory&) = delete;
  FileHistory(FileHistory&&) = default;

  void add(JournalEvent event);

  // The events that changed something, in order.
  const std::vector<Step>& steps() const { return steps_; }
  // What the launch has made, written or named, by the path that it has now.
  const std::map<std::string, File*>& present() const { return present_; }
  // Reads of, and looks at, what was there before the launch.
  const std::vector<JournalEvent>& uses() const { return uses_; }
  const std::vector<JournalEvent>& unwatched() const { return unwatched_; }

  // The paths of the files that a process may still be writing.
  std::vector<std::string> open_paths() const;

 private:
  File& file_of(const JournalEvent& event);
  void begin_tenure(File& file, const JournalEvent& event);
  void name(const std::string& path, File& file);
  std::map<std::string, File*> take_names(const std::string& from, const std::string& to);
  void add_change(File& file, const JournalEvent& event);

  std::deque<File> files_;
  std::deque<Tenure> tenures_;
  std::unordered_map<uint64_t, File*> by_identity_;
  std::vector<Step> steps_;
  std::map<std::string, File*> present_;
  std::set<std::string> vacated_;
  std::set<const File*> open_;
  std::vector<JournalEvent> uses_;
  std::set<std::pair<Act, std::string>> used_;
  std::vector<JournalEvent> unwatched_;
};

// Sorted, with those that overlap joined.
std::vector<ByteRange> merged(std::vector<ByteRange> ranges);

}  // namespace traindiff::workspace
