#pragma once

#include <set>

#include "diagnose/trials.hpp"
#include "launch/set_aside.hpp"
#include "recording/recording.hpp"

namespace traindiff {

// The files that runs were seen to create, and that a later run could therefore find.
class Leftovers {
 public:
  explicit Leftovers(const fs::path& workspace) : overflow_(workspace / "files-of-later-runs") {}

  void learn_from(const Recording& run);
  const std::set<fs::path>& paths() const { return created_; }

  // Makes the folder as the first run found it. Everything is put back on destruction.
  void set_aside();

  // Sets the files aside, runs, and learns what that run created.
  Recording run_afresh(Trials& trials, const RunRequest& request);

  // Moves what was created since `paths()` gave `earlier` to the recordings, for good.
  void move_out_all_but(const std::set<fs::path>& earlier);

 private:
  std::set<fs::path> movable() const;

  fs::path overflow_;
  std::set<fs::path> created_;
  std::set<fs::path> there_before_;
  SetAside store_;
};

// The files that `first` created and `later` found and read.
std::vector<std::string> files_handed_on(const Recording& first, const Recording& later);

}  // namespace traindiff
