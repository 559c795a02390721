#include "diagnose/trials.hpp"

#include <algorithm>
#include <thread>

#include "launch/set_aside.hpp"

namespace traindiff {

using Seconds = std::chrono::duration<double>;

Trials::Trials(RunRequest request, const std::string& out)
    : workspace_(out), request_(std::move(request)) {
  request_.workspace = workspace_.folder();
  put_back_abandoned();
}

void Trials::set_budget(std::optional<double> seconds) {
  constexpr double kLongest = 1e9;  // what the clock's type can hold
  if (seconds) {
    deadline_ = Clock::now() +
                std::chrono::duration_cast<Clock::duration>(Seconds(std::min(*seconds, kLongest)));
  }
}

Recording Trials::run(RunRequest request) {
  bool ends_with_budget = false;
  if (deadline_) {
    const double left = Seconds(*deadline_ - Clock::now()).count();
    if (left <= 0) throw BudgetSpent();
    ends_with_budget = !request.timeout || left < *request.timeout;
    if (ends_with_budget) request.timeout = left;
  }
  if (steps_ > 0 && !request.plan.step_limit) request.expected_steps = steps_;
  Recording recording = record_run(request, workspace_.next_run());
  last_end_ = Clock::now();
  if (ends_with_budget && recording.manifest().outcome.timed_out) throw BudgetSpent();
  steps_ = std::max(steps_, recording.steps());
  return recording;
}

void Trials::wait_for_next_second() const {
  std::this_thread::sleep_until(std::chrono::ceil<std::chrono::seconds>(last_end_));
}

}  // namespace traindiff
