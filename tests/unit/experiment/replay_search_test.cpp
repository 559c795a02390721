#include "experiment/replay_search.hpp"

#include <array>
#include <set>

#include "catch.hpp"

using namespace traindiff;
using experiment::Choice;

namespace {

constexpr size_t kLines = 6;
const std::vector<Choice> groups = {{0, 1, 2}, {3}, {4, 5}};

// Chance gives each line a value, and the result follows from those that matter.
class FakeReplays : public experiment::ReplayLaboratory {
 public:
  FakeReplays(Choice matter, uint64_t seed) : matter_(std::move(matter)), random_(seed) {}

  // False if the first two runs agree.
  bool begin() { return run({}), run({}), parting(0, 1).has_value(); }

  std::optional<size_t> run(const Order& order) override {
    Run made;
    for (uint64_t& value : made.values) value = random_() % outcomes;
    for (const Gift& gift : order.gifts) {
      for (const size_t line : gift.lines) made.values[line] = runs_[gift.donor].values[line];
    }
    made.result = random_() % unseen_outcomes + version;
    for (const size_t line : matter_) made.result = made.result * 1'000'003 + made.values[line];
    runs_.push_back(made);
    return runs_.size() - 1;
  }

  std::optional<int64_t> parting(size_t left, size_t right) override {
    return runs_[left].result == runs_[right].result ? std::nullopt : std::optional<int64_t>(1);
  }
  bool is_whole(size_t) const override { return true; }
  size_t launches() const { return runs_.size(); }

  uint64_t outcomes = 1'000'000;
  uint64_t unseen_outcomes = 1;  // of something that is on no tape
  uint64_t version = 0;          // of the script

 private:
  struct Run {
    std::array<uint64_t, kLines> values{};
    uint64_t result = 0;
  };

  Choice matter_;
  std::mt19937_64 random_;
  std::vector<Run> runs_;
};

experiment::ReplayResult search(FakeReplays& command, const Choice& guess, uint64_t seed = 1,
                                const std::vector<size_t>& borrowed = {}) {
  experiment::Prover prover(~seed);
  return experiment::ReplaySearch(command, prover, groups, borrowed).find_causes(guess);
}

std::set<size_t> proved_lines(const experiment::ReplayResult& result) {
  std::set<size_t> lines;
  for (const experiment::ReplayedCause& cause : result.causes) {
    if (cause.proof.holds) lines.insert(cause.lines.begin(), cause.lines.end());
  }
  return lines;
}

}  // namespace

TEST_CASE("a right guess is proved by replay in nine launches") {
  FakeReplays command({3}, 1);
  REQUIRE(command.begin());
  CHECK(proved_lines(search(command, {3})) == std::set<size_t>{3});
  CHECK(command.launches() == 9);
}

TEST_CASE("replays find just the lines that matter, whatever was guessed") {
  const Choice matter = GENERATE(Choice{1}, Choice{0, 2}, Choice{2, 5}, Choice{1, 3, 4});
  const Choice guess = GENERATE(Choice(), Choice{0}, Choice{0, 1, 2}, Choice{3});
  FakeReplays command(matter, 2);
  REQUIRE(command.begin());
  CHECK(proved_lines(search(command, guess)) == std::set<size_t>(matter.begin(), matter.end()));
}

TEST_CASE("the runs of an earlier check save two launches, and do no harm once out of date") {
  for (const uint64_t version : {0, 1}) {
    FakeReplays command({3}, 3);
    REQUIRE(command.begin());
    command.version = version;
    const std::vector<size_t> borrowed = {*command.run({}), *command.run({})};
    command.version = 0;
    const experiment::ReplayResult result = search(command, {3}, 1, borrowed);
    CHECK(proved_lines(result) == std::set<size_t>{3});
    CHECK(result.borrowed == (version == 0 ? 2 : 0));
    CHECK((command.launches() - borrowed.size() == 7) == (version == 0));
  }
}

TEST_CASE("a command that ignores what it is given has a cause proved at most 1 time in 500") {
  constexpr int kTrials = 20'000;
  const uint64_t outcomes = GENERATE(2, 3, 4, 1000);
  int proved = 0;
  for (uint64_t seed = 0; seed < kTrials; ++seed) {
    FakeReplays command({}, seed);
    command.unseen_outcomes = outcomes;
    proved += command.begin() && !proved_lines(search(command, {0}, seed)).empty() ? 1 : 0;
  }
  CHECK(proved <= kTrials / 500);
}

TEST_CASE("a line with few values is proved, and no line beside it") {
  int proved = 0;
  for (uint64_t seed = 0; seed < 500; ++seed) {
    FakeReplays command({4}, seed);
    command.outcomes = 2;
    if (!command.begin()) continue;
    const std::set<size_t> lines = proved_lines(search(command, {0}, seed));
    CHECK((lines.empty() || lines == std::set<size_t>{4}));
    proved += lines.empty() ? 0 : 1;
  }
  CHECK(proved > 200);
}
