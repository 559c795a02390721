#include "experiment/schedule.hpp"

#include <algorithm>

#include "catch.hpp"
#include "experiment/budget.hpp"

using namespace traindiff::experiment;
using namespace std::chrono_literals;

namespace {

struct StoppedClock : Clock {
  Time now() const override { return time; }
  void sleep_until(Time end) override { time = std::max(time, end); }

  Time time{1000s};
};

}  // namespace

TEST_CASE("a run starts in a later second than the last ended in, and waits no longer") {
  StoppedClock clock;
  Schedule schedule(clock);
  clock.time += 300ms;
  schedule.note_end_of_run();
  schedule.wait_for_next_second();
  CHECK(clock.time == Clock::Time(1001s));

  schedule.note_end_of_run();
  clock.time += 2500ms;
  schedule.wait_for_next_second();
  CHECK(clock.time == Clock::Time(1003500ms));
}

TEST_CASE("a budget counts down, and then allows no run") {
  StoppedClock clock;
  Schedule schedule(clock);
  CHECK_FALSE(schedule.seconds_left());
  schedule.set_budget(60);
  clock.time += 45s;
  CHECK(schedule.seconds_left() == 15);
  clock.time += 15s;
  CHECK_THROWS_AS(schedule.seconds_left(), BudgetSpent);

  schedule.set_budget(1e300);
  CHECK(schedule.seconds_left() > 1e8);
}
