#pragma once

#include <chrono>
#include <optional>

namespace traindiff::experiment {

// The system's; a test puts its own in its place.
class Clock {
 public:
  using Time = std::chrono::system_clock::time_point;

  virtual ~Clock() = default;
  virtual Time now() const;
  virtual void sleep_until(Time time);
};

// When a command's next run may start, and how long it may take.
class Schedule {
 public:
  explicit Schedule(Clock& clock) : clock_(clock) {}

  // From now on.
  void set_budget(std::optional<double> seconds);

  // Nothing without a budget. Throws BudgetSpent once it has run out.
  std::optional<double> seconds_left() const;

  void note_end_of_run() { last_end_ = clock_.now(); }

  // Runs within one second get the same seed from `int(time.time())`.
  void wait_for_next_second() const;

 private:
  Clock& clock_;
  Clock::Time last_end_;
  std::optional<Clock::Time> deadline_;
};

}  // namespace traindiff::experiment
