// The rules for replicas and resumes, on recordings that are written here and not by a training.

#include <functional>

#include "base/text.hpp"
#include "catch.hpp"
#include "compare/runs/recording_comparison.hpp"
#include "compare/runs/resume_point.hpp"
#include "fake_run.hpp"
#include "recording/ranks.hpp"
#include "render/words.hpp"

using namespace traindiff;
using namespace traindiff::testing;

namespace {

const std::string kInDdp =
    R"({"type": "replicas", "group": "all", "basis": "DDP", "parameter": "w"})";

// Data-parallel training of "w", and of another tensor whose bits the test chooses.
State with(Kind kind, const std::function<int(int rank, int step)>& bits,
           const std::string& name = "x") {
  return [=](int rank, int step) {
    return Values{{Kind::kLoss, "loss", 100 * rank + step},
                  {Kind::kParameter, "w", std::min(step, kSteps)},
                  {kind, name, bits(rank, step)}};
  };
}

State odd_from(int odd_rank, int first_step, int last_step = kExit) {
  return [=](int rank, int step) {
    const bool is_odd = rank == odd_rank && step >= first_step && step <= last_step;
    return Values{{Kind::kParameter, "w", std::min(step, kSteps) + (is_odd ? 100 : 0)}};
  };
}

void require_drift(const Report& report, int rank, int step, const std::string& name) {
  REQUIRE(report.verdict == Verdict::kDifferent);
  CHECK(report.causes.at(0).id == CauseId::kReplicaDrift);
  CHECK(report.first_divergence->tensor.rank == rank);
  CHECK(report.first_divergence->step == step);
  CHECK(report.first_divergence->tensor.name == name);
}

}  // namespace

TEST_CASE("the odd rank is named, whichever it is and whenever it parts") {
  const int rank = GENERATE(0, 2, 69);  // more ranks than logs are kept open
  const int step = GENERATE(1, 5);
  const std::string note = GENERATE(true, false) ? kInDdp : "";
  require_drift(FakeRun().ranks(70, odd_from(rank, step), note).alone(), rank, step, "w");
}

TEST_CASE("of two ranks, the odd one is that which left the other run") {
  const int rank = GENERATE(0, 1);
  FakeRun sound;
  sound.ranks(2, odd_from(-1, 0), kInDdp);
  require_drift(sound.against(FakeRun().ranks(2, odd_from(rank, 3), kInDdp)), rank, 3, "w");
}

TEST_CASE("state that differs by rank from its start or its first update is no replica") {
  const auto from_start = [](int rank, int step) { return 100 * rank + step; };
  const auto from_update = [](int rank, int step) { return step == 0 ? 0 : 100 * rank + step; };
  for (const State& state : {with(Kind::kParameter, from_start), with(Kind::kBuffer, from_update),
                             with(Kind::kOptimizer, from_update, "w.moment")}) {
    CHECK(FakeRun().ranks(4, state, kInDdp).alone().verdict == Verdict::kIdentical);
  }
}

TEST_CASE("a parameter that was left out of the exchange drifts, unless it is meant to") {
  const State state = with(Kind::kParameter, [](int rank, int step) { return step * (rank + 1); });
  require_drift(FakeRun().ranks(2, state, kInDdp).alone(), 1, 1, "x");
  CHECK(FakeRun({.per_rank = {"x"}}).ranks(2, state, kInDdp).alone().verdict ==
        Verdict::kIdentical);
}

TEST_CASE("shards that begin equal on ranks with one loss are no replicas") {
  const State state = [](int rank, int step) {
    return Values{{Kind::kLoss, "loss", step},
                  {Kind::kParameter, "w", step},
                  {Kind::kParameter, "shard", step * (rank + 1)}};
  };
  CHECK(FakeRun().ranks(2, state).alone().verdict == Verdict::kIdentical);
}

TEST_CASE("each shard is compared with its own replicas") {
  const auto shard = [](int odd_rank) {
    return with(Kind::kParameter, [=](int rank, int step) {
      return 100 * (rank % 2) + step + (rank == odd_rank && step >= 4 ? 50 : 0);
    });
  };
  CHECK(FakeRun().ranks(6, shard(-1)).alone().verdict == Verdict::kIdentical);
  require_drift(FakeRun().ranks(6, shard(1)).alone(), 1, 4, "x");
}

TEST_CASE("optimizer state that began equal is a replica too") {
  const auto bits = [](int rank, int step) { return step + (rank == 2 && step >= 6 ? 50 : 0); };
  require_drift(FakeRun().ranks(3, with(Kind::kOptimizer, bits, "w.moment"), kInDdp).alone(), 2, 6,
                "w.moment");
}

TEST_CASE("drift that heals counts only where a framework promised equality") {
  require_drift(FakeRun().ranks(3, odd_from(1, 4, 5), kInDdp).alone(), 1, 4, "w");
  const Report inferred = FakeRun().ranks(3, odd_from(1, 4, 5)).alone();
  CHECK(inferred.verdict == Verdict::kIdentical);
  CHECK_THAT(render::words_for(inferred.warnings).at(0), mentions("end equal"));
}

TEST_CASE("only rank 0 may change its weights after the last update") {
  CHECK(FakeRun().ranks(3, odd_from(0, kExit), kInDdp).alone().verdict == Verdict::kIdentical);
  const Report report = FakeRun().ranks(3, odd_from(2, kExit), kInDdp).alone();
  require_drift(report, 2, kSteps, "w");
  CHECK(report.first_divergence->at_exit);
}

TEST_CASE("a rank that never answered the roll is an error") {
  FakeRun run;
  for (const int rank : {0, 1, 3}) {
    run.process(
        {rank}, 0, kSteps, odd_from(-1, 0),
        R"({"type": "rank", "source": "jax", "world": 4, "rank": )" + std::to_string(rank) + "}");
  }
  CHECK(run.alone().verdict == Verdict::kError);
  CHECK_THAT(render::words_for(run.alone().reason), mentions("rank 2 of 4 is missing"));
}

TEST_CASE("ranks are listed in spans") {
  CHECK(ranks_phrase({3}) == "rank 3");
  CHECK(ranks_phrase({1, 0}) == "ranks 0 and 1");
  CHECK(ranks_phrase({0, 1, 2, 4, 6, 7, 8, 9}) == "ranks 0-2, 4 and 6-9");
}

namespace {

constexpr int kStop = 4;

// From the step after the stop on, the tensors in `spoiled` have other bits.
State training(const std::vector<std::string>& spoiled = {}) {
  return [=](int /*rank*/, int step) {
    Values values = {{Kind::kGenerator, "torch", step},     {Kind::kGenerator, "numpy", 0},
                     {Kind::kGenerator, "optimizer:lr", 1}, {Kind::kBatch, "loader", step},
                     {Kind::kLoss, "loss", step},           {Kind::kParameter, "w", step},
                     {Kind::kOptimizer, "w.moment", step},  {Kind::kOptimizer, "w.step", step}};
    for (Value& value : values) {
      if (step > kStop && std::count(spoiled.begin(), spoiled.end(), value.name) > 0)
        value.bits -= kStop;
    }
    return values;
  };
}

std::vector<Cause> causes_after_resume(const std::vector<std::string>& spoiled) {
  FakeRun straight;
  FakeRun resumed;
  straight.process({}, 0, kSteps, training());
  resumed.process({}, 0, kStop, training()).process({.part = 1}, kStop, kSteps, training(spoiled));
  const Report report = straight.against(resumed);
  CHECK(resumed.against(straight).causes.size() == report.causes.size());
  if (!report.causes.empty()) CHECK(report.first_divergence->step == kStop + 1);
  return report.causes;
}

}  // namespace

TEST_CASE("a resume is blamed for what it lost, and not for a generator that nothing draws from") {
  using Case = std::pair<std::vector<std::string>, std::string>;
  const auto [spoiled, lost] =
      GENERATE(Case{{"numpy", "torch", "loss", "w", "w.moment"}, "PyTorch's global generator"},
               Case{{"numpy", "loader", "loss", "w", "w.moment"}, "position in the data"},
               Case{{"numpy", "w", "w.moment"}, "the optimizer's state"},
               Case{{"numpy", "optimizer:lr", "w"}, "the learning rate"},
               Case{{"numpy", "loss", "w", "w.moment"}, "outside the model"});
  const std::vector<Cause> causes = causes_after_resume(spoiled);
  REQUIRE(causes.size() == 1);
  CHECK(causes[0].id == CauseId::kLostState);
  CHECK_THAT(causes[0].summary, mentions(lost));
}

TEST_CASE("one lost state does not hide another") {
  CHECK(causes_after_resume({"torch", "optimizer:lr", "loss", "w", "w.moment", "w.step"}).size() ==
        3);
  CHECK(causes_after_resume({"numpy"}).empty());
}

TEST_CASE("steps that were done again from an earlier checkpoint line up") {
  FakeRun straight;
  FakeRun stopped_late;
  const State two_behind = [](int rank, int step) {
    return training()(rank, step == kSteps + 2 ? kSteps : step - 2);
  };
  straight.process({}, 0, kSteps,
                   [](int rank, int step) { return training()(rank, std::min(step, kSteps)); });
  stopped_late.process({}, 0, 6, training()).process({.part = 1}, 6, kSteps + 2, two_behind);
  const Recording a(straight.folder());
  Recording b(stopped_late.folder());
  CHECK(compare::compare_recordings(a, b).report.verdict == Verdict::kDifferent);
  CHECK_THAT(render::words_for(compare::align_resumes(b, a)).at(0), mentions("steps 5 to 6"));
  CHECK(compare::compare_recordings(a, b).report.verdict == Verdict::kIdentical);
}
