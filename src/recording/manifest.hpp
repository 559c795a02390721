#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace traindiff {

using Settings = std::map<std::string, std::string>;

// Stands for the value of a variable that may be a secret.
inline constexpr const char* kRedacted = "<redacted>";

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

struct ArtifactList {
  std::vector<std::string> patterns;  // empty where the files are those that the agent saw saved
  std::vector<std::string> files;     // as they lie in the recording's folder of artifacts
  std::vector<std::string> stale;     // matched, but not written by this run
  std::vector<std::string> beside_checkpoints;  // in a matched folder: logs and the like
  Settings outside_verdict;            // other files that the run wrote, each with a digest
  std::vector<std::string> unmatched;  // patterns that matched no file written by this run
};

struct Manifest {
  std::vector<std::string> command;
  std::string directory;
  std::string profile;
  std::optional<int64_t> seed;
  Settings environment;          // as the command got it, less secrets and traindiff's own plumbing
  std::set<std::string> pinned;  // the variables that the launcher set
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

  void save(const fs::path& recording) const;
  static Manifest load(const fs::path& recording);
};

bool is_recording(const fs::path& path);

}  // namespace traindiff
