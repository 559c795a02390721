#include "experiment/replay_search.hpp"

#include <algorithm>
#include <numeric>

#include "experiment/budget.hpp"

namespace traindiff::experiment {
namespace {

constexpr int64_t kEnd = ReplayLaboratory::kEnd;
// Four targets and five replays are the fewest launches that reach odds of 1,000 to 1.
constexpr size_t kTargets = 4;
constexpr int kMostPlainRuns = 6;
constexpr int kWholeReplays = 2;

bool has(const Choice& choice, size_t item) {
  return std::find(choice.begin(), choice.end(), item) != choice.end();
}

Choice joined(Choice left, const Choice& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

}  // namespace

ReplaySearch::ReplaySearch(ReplayLaboratory& laboratory, Prover& prover, std::vector<Choice> groups,
                           std::vector<size_t> borrowed)
    : laboratory_(laboratory),
      prover_(prover),
      groups_(std::move(groups)),
      borrowed_(std::move(borrowed)) {}

bool ReplaySearch::hits(ReplayLaboratory::Order order, size_t target) {
  order.expected = target;
  const std::optional<size_t> run = laboratory_.run(order);
  if (!run || laboratory_.parting(target, *run)) return false;
  result_.whole_replays += laboratory_.is_whole(*run) && laboratory_.is_whole(target) ? 1 : 0;
  return true;
}

// The other lines get the values of run 1, since fresh ones could equal those of run 0 by luck.
bool ReplaySearch::gives_first_run_back(const Choice& lines, int64_t through) {
  Choice sorted = lines;
  std::sort(sorted.begin(), sorted.end());
  if (const auto known = answers_.find({sorted, through}); known != answers_.end())
    return known->second;
  Gift others{.donor = 1};
  for (const Choice& group : groups_) {
    std::copy_if(group.begin(), group.end(), std::back_inserter(others.lines),
                 [&](size_t line) { return !has(lines, line); });
  }
  return answers_[{sorted, through}] = hits({{{0, lines}, others}, through}, 0);
}

void ReplaySearch::add_if_new(std::vector<size_t>& targets, size_t run) {
  const auto differs = [&](size_t target) { return laboratory_.parting(target, run).has_value(); };
  if (targets.size() < kTargets && std::all_of(targets.begin(), targets.end(), differs))
    targets.push_back(run);
}

std::vector<size_t> ReplaySearch::plain_targets() {
  const int64_t through = well_past(laboratory_.parting(0, 1).value_or(kEnd));
  for (;; ++plain_runs_) {
    std::vector<size_t> targets = plain_;
    for (const size_t run : borrowed_) add_if_new(targets, run);
    if (targets.size() == kTargets || plain_runs_ == kMostPlainRuns) return targets;
    if (const auto run = laboratory_.run({.through = through})) add_if_new(plain_, *run);
  }
}

int64_t ReplaySearch::deciding_step(const std::vector<size_t>& targets) {
  int64_t step = 0;
  for (size_t i = 0; i < targets.size(); ++i) {
    for (size_t j = 0; j < i; ++j)
      step = std::max(step, laboratory_.parting(targets[j], targets[i]).value_or(kEnd));
  }
  return step;
}

// The other causes are `held` at the values of run 0. Without any, the plain runs are the targets.
ReplayedCause ReplaySearch::prove(const Choice& lines, const Choice& held) {
  std::vector<size_t> donors = plain_targets();
  std::vector<size_t> targets = donors;
  if (!held.empty()) {
    targets = {0};
    std::erase_if(donors, [&](size_t donor) {
      if (donor == 0) return false;
      const size_t before = targets.size();
      const int64_t through = targets.size() == 1 ? kEnd : well_past(deciding_step(targets));
      if (const auto run = laboratory_.run({{{donor, lines}, {0, held}}, through}))
        add_if_new(targets, *run);
      return targets.size() == before;
    });
  }
  ReplayedCause cause{.lines = lines, .is_narrowed = lines.size() == 1, .targets = targets.size()};
  if (targets.size() < 2) return cause;
  const int64_t deciding = deciding_step(targets);
  cause.proof = prover_.prove(
      [&](size_t face) {
        const bool goes_on =
            result_.whole_replays < kWholeReplays && laboratory_.is_whole(targets[face]);
        const bool is_hit = hits({.gifts = {{donors[face], lines}, {0, held}},
                                  .through = goes_on ? kEnd : deciding,
                                  .is_proof = true},
                                 targets[face]);
        missed_borrowed_ = !is_hit && has(borrowed_, donors[face]);
        return is_hit ? RunOutcome::kUsual : RunOutcome::kOdd;
      },
      targets.size());
  if (missed_borrowed_) {
    borrowed_.clear();
    return prove(lines, held);
  }
  result_.borrowed = static_cast<int>(
      std::count_if(donors.begin(), donors.end(), [&](size_t run) { return has(borrowed_, run); }));
  return cause;
}

void ReplaySearch::narrow(ReplayedCause& cause, const Choice& held) {
  const int64_t through = held.empty() ? laboratory_.parting(0, 1).value_or(kEnd) : kEnd;
  cause.lines = smallest_with_effect(cause.lines, 1, [&](const Choice& lines) {
    return gives_first_run_back(joined(lines, held), through);
  });
  cause.is_narrowed = true;
}

bool ReplaySearch::prove_guess(const Choice& guess) {
  const ReplayedCause cause = prove(guess, {});
  if (!cause.proof.holds || (result_.whole_replays == 0 && !hits({{{0, guess}}}, 0))) return false;
  narrow(result_.causes.emplace_back(cause), {});
  return true;
}

void ReplaySearch::search() {
  const auto lines_of = [&](const Choice& groups, std::optional<size_t> without = {}) {
    Choice lines;
    for (const size_t group : groups)
      lines = group == without ? lines : joined(lines, groups_[group]);
    return lines;
  };
  Choice all(groups_.size());
  std::iota(all.begin(), all.end(), 0);
  if (!gives_first_run_back(lines_of(all), kEnd)) return;
  const Choice needed = smallest_with_effect(
      all, 1, [&](const Choice& groups) { return gives_first_run_back(lines_of(groups), kEnd); });
  // Every proof is finished before any line is sought, since --budget can end this at any launch.
  for (const size_t group : needed) {
    const ReplayedCause cause = prove(groups_[group], lines_of(needed, group));
    if (!cause.proof.holds) return result_.causes.clear();
    result_.causes.push_back(cause);
  }
  for (size_t i = 0; i < needed.size(); ++i) narrow(result_.causes[i], lines_of(needed, needed[i]));
}

ReplayResult ReplaySearch::find_causes(const Choice& guess) {
  try {
    if (!groups_.empty() && (guess.empty() || !prove_guess(guess))) search();
  } catch (const BudgetSpent&) {
    result_.budget_spent = true;
  }
  return result_;
}

}  // namespace traindiff::experiment
