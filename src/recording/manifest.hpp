#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace traindiff::inline recording {

using Settings = std::map<std::string, std::string>;

// How a command ended.
struct Outcome {
  int exit_code = 0;
  int signal = 0;
  bool timed_out = false;
  bool stopped = false;  // traindiff ended the training, so the exit code says nothing
  double seconds = 0;
  std::string waited_for;  // the dead rank or launcher because of which traindiff ended it

  bool failed() const {
    return timed_out || !waited_for.empty() || (!stopped && (exit_code != 0 || signal != 0));
  }
  // "exited with status 1", "was killed by signal 9 (Killed)".
  std::string description() const;
};

// About the files that the run left. What each holds is in a file of its own.
struct ArtifactList {
  std::vector<std::string> patterns;   // of --artifacts
  std::vector<std::string> unmatched;  // patterns that matched no file written by this run
  std::vector<std::string> stale;      // matched, but not written by this run
  std::vector<std::string> ignored;    // the patterns of --ignore
  std::vector<std::string> left_out;   // the files that they took
  std::vector<std::string> files;      // of which the recording has copies, as they lie there
  bool lacked_room = false;            // for the copy of some file
  bool is_whole = false;               // every file that the run left is described
  uint64_t saved = 0;                  // how many those are
  std::vector<std::string> unseen;     // why that is still not all that the run did
  std::vector<std::string> unwatched;  // programs whose files only a survey of the folder found
  std::vector<std::string> idle_on;    // checkpoints that left the training nothing to do
  bool used_leftovers = false;         // it came upon files that an earlier run had left
  std::vector<std::string> leftovers;  // those of them that it read
  std::vector<std::string> made;    // the paths in its working folder that were not there before it
  std::set<std::string> durations;  // saved values that were shown to follow the clock
  Settings outside_verdict;         // in version 1: other files, each with a digest
};

inline constexpr int kRecordingVersion = 2;

struct Manifest {
  std::vector<std::string> command;
  std::string directory;
  std::string profile;
  std::optional<int64_t> seed;
  Settings environment;          // as the command got it, less secrets and traindiff's own plumbing
  std::set<std::string> pinned;  // the variables that the launcher set
  std::set<std::string> defaults;  // those of them that the script's own default may replace
  Settings switches;
  Settings machine;
  std::vector<std::string> warnings;
  int64_t every = 1;                  // see thinning.hpp
  std::vector<std::string> per_rank;  // patterns for tensors that are no replicas
  bool shared = false;                // other launchers could record into the same folder
  std::string node;                   // which of them this was, as "node-rank=1", if it knew
  bool marked = false;     // one training out of a process, with no output and no other rank
  int64_t started_ns = 0;  // since 1970
  Outcome outcome;
  ArtifactList artifacts;
  std::map<std::string, uint64_t> logs;  // name and size, so that a lost log is noticed
  bool complete = false;                 // written last
  int version = kRecordingVersion;

  void save(const fs::path& recording) const;
  static Manifest load(const fs::path& recording);
};

bool is_recording(const fs::path& path);

// Throws for the folder of a launcher that has written no manifest. All such folders look alike.
void refuse_unbegun_recording(const fs::path& path);

}  // namespace traindiff::inline recording
