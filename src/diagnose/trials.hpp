#pragma once

#include <chrono>
#include <optional>

#include "diagnose/budget.hpp"
#include "launch/recorded_run.hpp"
#include "launch/workspace.hpp"

namespace traindiff {

// Launches one command again and again, each time into a new recording of one workspace.
class Trials {
 public:
  Trials(RunRequest request, const std::string& out);

  // What every run starts from; change a copy for one run.
  const RunRequest& request() const { return request_; }
  const fs::path& folder() const { return workspace_.folder(); }
  int launches() const { return workspace_.launches(); }

  // From then on, `run` throws BudgetSpent once that time has passed, even in the middle of a run.
  void set_budget(std::optional<double> seconds);

  Recording run(RunRequest request);

  // Runs within one second get the same seed from `int(time.time())`.
  void wait_for_next_second() const;

 private:
  using Clock = std::chrono::system_clock;

  Workspace workspace_;
  RunRequest request_;
  int64_t steps_ = 0;
  Clock::time_point last_end_;
  std::optional<Clock::time_point> deadline_;
};

}  // namespace traindiff
