#pragma once

#include <optional>

#include <list>
#include "workspace/append_watch.hpp"
#include "workspace/file_history.hpp"
#include "workspace/folder_survey.hpp"
#include "workspace/library_caches.hpp"
#include "workspace/tracer.hpp"

namespace traindiff::workspace {

// Follows what one launch does to files, while it runs and once it has ended.
class LaunchLedger {
 public:
  // `leftovers` are the paths that earlier launches, which are still in place, have changed.
  LaunchLedger(LaunchJournal journal, LibraryCaches caches, std::set<fs::path> leftovers = {});

  const LaunchJournal& journal() const { return journal_; }
  const FileHistory& history() const { return history_; }
  const LibraryCaches& caches() const { return caches_; }

  // Call it often while the launch runs. Throws an Error if a file could not be kept: the call that
  // would have changed it has failed, and the launch must be ended.
  void follow();
  // Whether the launch starts programs that have to wait for `follow`.
  bool is_in_demand() const { return answered_ > 0; }

  // Once every process is gone. What changes after this is another program's work.
  void seal();

  // The same, long after a launcher died: files that have changed since are left alone.
  void seal_abandoned();

  // Throws as `follow` does.
  void check_whole() const;

  // The paths that a later launch could find changed.
  std::set<fs::path> changed_paths() const;
  bool has_left_files() const { return !changed_paths().empty(); }

  // Notes in `list` whether this launch came upon the leftovers, and which it read.
  void describe_leftovers(ArtifactList& list) const;

  // What the launch has left in `folder` where there was nothing before, by relative paths.
  std::vector<std::string> made_below(const fs::path& folder) const;

  // Where the content that `path` had before the launch can be read; empty if nowhere.
  fs::path old_self_of(const std::string& path) const;

  void leave(const FileHistory::File& file);

  // From now on `copy` stands for `file`, also in an undo that carries on after a kill.
  void note_copy(const FileHistory::File& file, const FileStatus& copy);

  // The programs that neither the preloaded library nor a tracer could watch.
  const std::vector<std::string>& unwatched_programs() const { return unwatched_programs_; }

  // What changed in the working folder, unseen, while an unwatched program ran.
  const std::vector<FolderSurvey::Change>& unseen() const { return unseen_; }

 private:
  bool read_on();  // false if the history may lack the latest events
  void look_for_row(JournalEvent& write) const;
  bool trace(const JournalEvent& request);
  void prepare_for(const JournalEvent& request);
  void find_renamed();
  void leave_shared_files();

  LaunchJournal journal_;
  LibraryCaches caches_;
  std::set<fs::path> leftovers_;
  bool lacks_files_;  // An earlier launch has removed some, and nothing notes that they are missed.
  FileHistory history_;
  AppendWatch appends_;
  size_t answered_ = 0;  // of the history's unwatched events
  std::list<Tracer> tracers_;
  std::vector<std::string> unwatched_programs_;
  std::optional<FolderSurvey> survey_;
  std::vector<FolderSurvey::Change> unseen_;
  bool is_sealed_ = false;
};

// The last names by which a launch could come upon these paths.
std::set<std::string> names_of(const std::set<fs::path>& paths);

}  // namespace traindiff::workspace
