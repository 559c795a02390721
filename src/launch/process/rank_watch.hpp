#pragma once

#include <chrono>
#include <set>
#include <string>

#include "base/files.hpp"

namespace traindiff::launch {

// How far the trainings of one launcher have come.
struct RunProgress {
  int64_t steps = 0;      // of the furthest
  int64_t all_steps = 0;  // of all together
  bool stopped = false;   // every training has been told to stop
};

RunProgress read_progress(const fs::path& folder);

// Notices a job that stands still because one of its ranks or launchers has died. The others
// would wait for it in a collective, for many minutes or for ever.
class RankWatch {
 public:
  // `root` is the folder of the whole recording, and `folder` that of this launcher.
  RankWatch(fs::path folder, fs::path root);

  // Call it often. Gives whom the job is waiting for, or "".
  std::string dead_peer(const RunProgress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  std::string dead_rank();
  std::string dead_launcher();

  fs::path folder_;
  fs::path root_;
  int64_t all_steps_ = 0;
  Clock::time_point last_step_ = Clock::now();
  Clock::time_point last_look_;
  Clock::duration longest_step_{};
  std::set<fs::path> ended_well_;  // logs and launchers, which need no second look
};

}  // namespace traindiff::launch
