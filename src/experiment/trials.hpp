#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/progress.hpp"
#include "experiment/budget.hpp"
#include "experiment/schedule.hpp"
#include "launch/recorded_run.hpp"
#include "result/report.hpp"
#include "workspace/file_guard.hpp"
#include "workspace/workspace.hpp"

namespace traindiff::experiment {

// Launches one command again and again, each time into a new recording of one workspace, and leaves
// the user's files as they were.
class Trials {
 public:
  // With `keep`, the changes of the first run are left in the end.
  Trials(launch::RunRequest request, const std::string& out, bool keep, Clock& clock);

  // What every run starts from; change a copy for one run.
  const launch::RunRequest& request() const { return request_; }
  // For a command that learns only later what its runs are to be.
  void change_request(launch::RunRequest request);
  const fs::path& folder() const { return workspace_.folder(); }
  bool keeps() const { return keep_; }
  int launches() const { return workspace_.launches(); }

  // From then on, `run` throws BudgetSpent once that time has passed, even in the middle of a run.
  void set_budget(std::optional<double> seconds);

  // Commands tell it their phase, the launches that they expect, and what they have found.
  LaunchTally& progress() { return progress_.tally(); }

  // For work between the runs.
  void throw_if_budget_spent() const { schedule_.seconds_left(); }

  // Called before each launch, with what is to be launched.
  using Preparation = std::function<void(const launch::RunRequest&)>;
  void prepare_with(Preparation prepare) { prepare_ = std::move(prepare); }

  // From then on, every run starts from the files as the user left them.
  void hand_on_no_files() { hands_on_files_ = false; }

  // Starts from the files as the user left them; or as `after` did, which must be the latest run or
  // one that is held.
  Recording run(const launch::RunRequest& request, const Recording* after = nullptr);

  // Lets later runs start from the files that the latest run has left.
  void hold_latest();
  bool has_left_files(const Recording& run) const;

  // Undoes the latest run at once, for a command that is about to remove a folder that it ran in.
  void restore_files() { guard_.reset(); }

  void wait_for_next_second() const { schedule_.wait_for_next_second(); }

  // Puts the files back, and adds to the report any that could not be. Values stay only where there
  // is a difference that they size.
  void finish(Report& report);

 private:
  Recording launch(launch::RunRequest request, const Recording* after);
  void let_downloads_stay(workspace::LaunchLedger& launch);
  void settle_durations(const launch::RunRequest& request, Recording& run);

  workspace::Workspace workspace_;
  launch::RunRequest request_;
  workspace::FileGuard guard_;
  bool keep_;
  bool hands_on_files_ = true;
  Preparation prepare_;
  Schedule schedule_;
  LaunchProgress progress_;
  int64_t steps_ = 0;

  workspace::FileGuard::Launch first_;
  std::pair<fs::path, workspace::FileGuard::Launch> latest_;  // with its recording's folder
  std::map<fs::path, workspace::FileGuard::Launch> held_;
  std::set<fs::path> left_files_;  // the recordings of runs that did
  std::map<fs::path, Digest> possible_downloads_;
  std::map<std::vector<std::string>, bool> has_passes_only_;  // by command, as its first run had
  std::set<std::string> tested_as_durations_;
};

// Whether `later`, which began on the files of an earlier run, failed or found nothing left to do
// because of them. Such a run says nothing about the training.
bool was_put_off(const Recording& first, const Recording& later);

}  // namespace traindiff::experiment
