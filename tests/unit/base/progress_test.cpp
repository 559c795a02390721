#include "base/progress.hpp"

#include "catch.hpp"

using namespace traindiff;

namespace {

void launch(LaunchTally& tally, double start, double end) {
  tally.begin("earlier", std::nullopt, start);
  tally.end(end);
}

}  // namespace

TEST_CASE("progress gives the count, the time left, the phase and what is known") {
  LaunchTally tally;
  tally.plan("checking", 3);
  tally.begin("run 1", std::nullopt, 0);
  CHECK(tally.line(0) == "launch 1 of 3; checking: run 1");
  tally.end(20);
  tally.know("nothing differs");
  tally.begin("run 2", 10, 20);
  CHECK(tally.line(20) ==
        "launch 2 of 3, about 40 s left; checking: run 2; so far: nothing differs");
  tally.reach_step(5);
  CHECK(tally.lines(30) == std::vector<std::string>{"launch 2 of 3, about 30 s left",
                                                    "checking: run 2, step 5 of 10 (10 s)",
                                                    "so far: nothing differs"});
  CHECK(tally.fraction() == 0.5);
}

TEST_CASE("a launch beyond the plan raises the total, which is then called an estimate") {
  LaunchTally tally;
  tally.plan("checking", 1);
  launch(tally, 0, 5);
  tally.begin("run 2", std::nullopt, 5);
  CHECK(tally.line(5) == "launch 2 of about 2, about 5 s left; checking: run 2");
  CHECK(tally.lines(60).front() == "launch 2 of about 2");
}

TEST_CASE("a run that goes past its expected steps is shown without a total") {
  LaunchTally tally;
  tally.plan("checking", 1);
  tally.begin("run 1", 202, 0);
  tally.reach_step(202);
  CHECK(tally.lines(9)[1] == "checking: run 1, step 202 of 202 (9 s)");
  tally.reach_step(515);
  CHECK(tally.lines(9)[1] == "checking: run 1, step 515 (9 s)");
}

TEST_CASE("the first launch's time left comes from its steps") {
  LaunchTally tally;
  tally.plan("checking", 2);
  tally.begin("run 1", 100, 0);
  tally.reach_step(25);
  CHECK(tally.lines(1800).front() == "launch 1 of 2, about 3 h 30 min left");
  tally.set_deadline(2400);
  CHECK(tally.lines(1800).front() == "launch 1 of 2, about 10 min left");
}

TEST_CASE("a proof's launches come on top of the phase's own") {
  LaunchTally tally;
  tally.estimate("trying each setting", 4);
  launch(tally, 0, 1);
  tally.proving(10);
  tally.begin("one thread", std::nullopt, 1);
  CHECK(tally.line(1) == "launch 2 of about 14, about 13 s left; proving a cause: one thread");
  tally.end(2);
  tally.proving(0);
  tally.begin("next", std::nullopt, 2);
  CHECK(tally.line(2) == "launch 3 of about 5, about 3 s left; trying each setting: next");
}
