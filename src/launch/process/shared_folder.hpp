#pragma once

#include <string>
#include <vector>

#include "recording/manifest.hpp"

namespace traindiff::launch {

// What sets this launcher apart from the others of its job, as "SLURM_PROCID=3" or "node-rank=1";
// "" if nothing does.
std::string node_name(const std::vector<std::string>& command, const Settings& environment);

// Whether the launcher with this folder is still recording. One on another host is taken at its
// word, because locks do not reach across every shared file system.
bool is_launcher_running(const fs::path& folder);

// A launcher's place in the folder of a recording, which the launchers of one job share. The first
// records into the folder itself, and each of the others into a folder of its own within.
class SharedFolder {
 public:
  // Takes a new or empty folder, joins a recording in progress, or adds a `node` that a finished
  // one lacks. Throws an Error for anything else: nothing is ever overwritten.
  SharedFolder(const fs::path& root, const std::string& node);
  SharedFolder(const SharedFolder&) = delete;
  SharedFolder& operator=(const SharedFolder&) = delete;
  ~SharedFolder();

  const fs::path& root() const { return root_; }
  const fs::path& own() const { return own_; }

 private:
  bool take_root();
  void join(const std::string& node);
  void announce();

  fs::path root_;
  fs::path own_;
  FileDescriptor presence_;
};

}  // namespace traindiff::launch
