#pragma once

#include <string>
#include <vector>

#include "recording/manifest.hpp"

namespace traindiff {

// In nanoseconds, or -1 for no file. Unlike the modification time, no program can set it.
int64_t change_time(const fs::path& file);

// Keeps copies of the files that one run writes, before the next run overwrites them.
class ArtifactCollector {
 public:
  // Make it just before the run. `workspace` holds our own files, which never match.
  ArtifactCollector(std::vector<std::string> patterns, fs::path workspace);

  // Copies what the patterns match. Of a matched folder that holds checkpoints, only those count.
  ArtifactList collect_matches(const fs::path& destination) const;

  // Copies the checkpoints among `written`, the files and folders that the agent saw made.
  ArtifactList collect_checkpoints(const std::vector<fs::path>& written,
                                   const fs::path& destination) const;

  // Digests of what was written beside the compared files, so that a difference there can be
  // pointed out: of checkpoints' tensors; or, with `by_bytes`, of any file's bytes.
  Settings digest_others(const std::vector<fs::path>& written, const ArtifactList& compared,
                         bool by_bytes) const;

 private:
  std::vector<fs::path> files_at(const fs::path& path) const;
  bool is_fresh(const fs::path& file) const;

  std::vector<std::string> patterns_;
  fs::path workspace_;
  std::map<fs::path, int64_t> changed_before_;
};

}  // namespace traindiff
