#include "experiment/schedule.hpp"

#include <algorithm>
#include <thread>

#include "experiment/budget.hpp"

namespace traindiff::experiment {
namespace {

using Seconds = std::chrono::duration<double>;

}  // namespace

Clock::Time Clock::now() const { return std::chrono::system_clock::now(); }

void Clock::sleep_until(Time time) { std::this_thread::sleep_until(time); }

void Schedule::set_budget(std::optional<double> seconds) {
  constexpr double kLongest = 1e9;  // what the clock's type can hold
  if (!seconds) return;
  const Seconds length(std::min(*seconds, kLongest));
  deadline_ = clock_.now() + std::chrono::duration_cast<Clock::Time::duration>(length);
}

std::optional<double> Schedule::seconds_left() const {
  if (!deadline_) return std::nullopt;
  const double left = Seconds(*deadline_ - clock_.now()).count();
  if (left <= 0) throw BudgetSpent();
  return left;
}

void Schedule::wait_for_next_second() const {
  clock_.sleep_until(std::chrono::ceil<std::chrono::seconds>(last_end_));
}

}  // namespace traindiff::experiment
