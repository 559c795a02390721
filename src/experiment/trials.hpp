#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "experiment/budget.hpp"
#include "launch/recorded_run.hpp"
#include "result/report.hpp"
#include "workspace/file_guard.hpp"
#include "workspace/workspace.hpp"

namespace traindiff {

// Launches one command again and again, each time into a new recording of one workspace, and leaves
// the user's files as they were.
class Trials {
 public:
  // With `keep`, the changes of the first run are left in the end.
  Trials(RunRequest request, const std::string& out, bool keep);

  // What every run starts from; change a copy for one run.
  const RunRequest& request() const { return request_; }
  const fs::path& folder() const { return workspace_.folder(); }
  int launches() const { return workspace_.launches(); }

  // From then on, `run` throws BudgetSpent once that time has passed, even in the middle of a run.
  void set_budget(std::optional<double> seconds);

  // Starts from the files as the user left them; or as `after` did, which must be the latest run or
  // one that is held.
  Recording run(const RunRequest& request, const Recording* after = nullptr);

  // Lets later runs start from the files that the latest run has left.
  void hold_latest();
  bool has_left_files(const Recording& run) const;

  // Runs within one second get the same seed from `int(time.time())`.
  void wait_for_next_second() const;

  // Puts the files back, and adds to the report any that could not be.
  void finish(Report& report);

 private:
  using Clock = std::chrono::system_clock;

  Recording launch(RunRequest request, const Recording* after);
  void let_downloads_stay(LaunchLedger& launch);
  void settle_durations(const RunRequest& request, Recording& run);

  Workspace workspace_;
  RunRequest request_;
  FileGuard guard_;
  bool keep_;
  int64_t steps_ = 0;
  Clock::time_point last_end_;
  std::optional<Clock::time_point> deadline_;
  FileGuard::Launch first_;
  std::pair<fs::path, FileGuard::Launch> latest_;  // with its recording's folder
  std::map<fs::path, FileGuard::Launch> held_;
  std::set<fs::path> left_files_;  // the recordings of runs that did
  std::map<fs::path, Digest> possible_downloads_;
  std::set<std::string> tested_as_durations_;
};

// Whether `later`, which began on the files of an earlier run, failed or found nothing left to do
// because of them. Such a run says nothing about the training.
bool was_put_off(const Recording& first, const Recording& later);

}  // namespace traindiff
