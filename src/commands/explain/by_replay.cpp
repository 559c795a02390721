#include "commands/explain/by_replay.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "causes/locators/place.hpp"
#include "experiment/known.hpp"
#include "experiment/process_replays.hpp"
#include "workspace/earlier_runs.hpp"

namespace traindiff::commands {
namespace {

using experiment::Choice;
using experiment::ProcessReplays;
using Special = experiment::ProcessLaboratory::Special;

// A cause whose values differ between the two runs.
struct Candidate {
  Cause cause;
  const causes::ByReplay* how = nullptr;
  Choice lines;
  const Cause* guess = nullptr;
  size_t rank = 0;  // of that guess
  std::vector<Recording> traced;
  std::optional<size_t> first_traced;  // the run at which that was aimed
};

// Under another profile, runs are of use only where it has left them to themselves.
bool can_stand_for(const Recording& earlier, const Recording& own) {
  if (earlier.steps() != own.steps() || !earlier.defect().empty()) return false;
  const std::vector<note::Unseeded> draws = earlier.notes<note::Unseeded>();
  return earlier.manifest().profile == own.manifest().profile ||
         (!earlier.has<note::Device>() && !earlier.has<note::Unordered>() &&
          std::none_of(draws.begin(), draws.end(), [](const auto& draw) { return draw.pinned; }));
}

class ReplayExplainer {
 public:
  ReplayExplainer(Report& report, const compare::RecordingComparison& comparison,
                  experiment::Trials& trials, experiment::ProcessLaboratory& laboratory,
                  const causes::CausePins& pins)
      : report_(report),
        comparison_(comparison),
        trials_(trials),
        laboratory_(laboratory),
        pins_(pins),
        evidence_(*laboratory.series(0).reference, *laboratory.series(0).differing, comparison) {
    for (const CauseId id : causes::all_causes()) add_candidates(id);
    std::stable_sort(
        candidates_.begin(), candidates_.end(),
        [](const Candidate& left, const Candidate& right) { return left.rank < right.rank; });
  }

  ReplayOutcome explain(experiment::Prover& prover) && {
    if (candidates_.empty()) return {};
    ProcessReplays replays(laboratory_, lines_);
    replays.add(evidence_.a);
    replays.add(evidence_.b);
    replays.before_run = [&](const auto& order, Special& special) { prepare(order, special); };
    replays.after_run = [&](const auto& order, const Recording& run) { keep(order, run); };
    const workspace::EarlierRuns earlier = workspace::earlier_runs_like(evidence_.a);
    std::vector<size_t> borrowed;
    for (const Recording& run : earlier.runs) {
      if (can_stand_for(run, evidence_.a)) borrowed.push_back(replays.add(run));
    }
    std::vector<Choice> groups;
    for (const Candidate& candidate : candidates_) groups.push_back(candidate.lines);
    const experiment::ReplayResult result =
        experiment::ReplaySearch(replays, prover, groups, borrowed).find_causes(guessed_lines());
    outcome_.budget_spent = result.budget_spent;
    if (!result.causes.empty()) report_causes(result, replays);
    return std::move(outcome_);
  }

 private:
  void add_candidates(CauseId id) {
    const std::optional<causes::ByReplay>& how = causes::definition_of(id).by_replay;
    if (!how) return;
    const size_t first = candidates_.size();
    for (const note::Chance& line : evidence_.changed_chance(how->source)) {
      const Cause cause = how->cause != nullptr ? how->cause(line) : causes::new_cause(id);
      auto own =
          std::find_if(candidates_.begin() + static_cast<long>(first), candidates_.end(),
                       [&](const Candidate& it) { return causes::is_same_cause(it.cause, cause); });
      if (own == candidates_.end()) own = candidates_.insert(own, {.cause = cause, .how = &*how});
      const auto there = std::find_if(own->lines.begin(), own->lines.end(), [&](size_t known) {
        return lines_[known].front().at == line.at;
      });
      if (there != own->lines.end()) {
        lines_[*there].push_back(line);
      } else {
        own->lines.push_back(lines_.size());
        lines_.push_back({line});
      }
    }
    for (size_t i = first; i < candidates_.size(); ++i) rank(candidates_[i]);
  }

  // The guessed line comes first, then those that speak of seeds, then those used early enough.
  void rank(Candidate& candidate) {
    const std::vector<Cause>& guesses = comparison_.report.causes;
    const auto guess = std::find_if(guesses.begin(), guesses.end(), [&](const Cause& it) {
      return causes::is_same_cause(it, candidate.cause);
    });
    candidate.rank = static_cast<size_t>(guess - guesses.begin());
    if (guess != guesses.end()) candidate.guess = &*guess;
    const auto order = [&](size_t index) {
      const note::Chance& line = lines_[index].front();
      const bool is_guessed =
          candidate.guess != nullptr && causes::is_at(*candidate.guess, line.at);
      return std::tuple(!is_guessed, !line.names_seed, !line.at, line.step > evidence_.step());
    };
    std::stable_sort(candidate.lines.begin(), candidate.lines.end(),
                     [&](size_t left, size_t right) { return order(left) < order(right); });
  }

  // One line alone, where it makes a seed, so that the proof is of that very line. Else those that
  // use the same clock or generator as the guessed one.
  Choice guessed_lines() const {
    const Candidate& best = candidates_.front();
    if (best.guess == nullptr || best.rank != 0) return {};
    const auto makes_seed = [&](size_t line) { return lines_[line].front().names_seed; };
    const bool is_only_one = makes_seed(best.lines.front()) &&
                             std::count_if(best.lines.begin(), best.lines.end(), makes_seed) == 1;
    if (is_only_one) return {best.lines.front()};
    Choice alike = best.lines;
    const note::Chance& first = lines_[best.lines.front()].front();
    if (causes::is_at(*best.guess, first.at))
      std::erase_if(alike,
                    [&](size_t line) { return lines_[line].front().detail != first.detail; });
    return alike;
  }

  Candidate& owner_of(const Choice& lines) {
    return *std::find_if(candidates_.begin(), candidates_.end(), [&](const Candidate& it) {
      return std::count(it.lines.begin(), it.lines.end(), lines.front()) > 0;
    });
  }

  Candidate* to_trace(const ProcessReplays::Order& order) {
    if (!order.is_proof) return nullptr;
    Candidate& candidate = owner_of(order.gifts.front().lines);
    const bool is_wanted = candidate.traced.size() < candidate.how->traced_runs &&
                           candidate.first_traced != order.expected;
    return is_wanted ? &candidate : nullptr;
  }

  void prepare(const ProcessReplays::Order& order, Special& special) {
    if (const Candidate* candidate = to_trace(order))
      special.requests.add(candidate->how->trace(candidate->cause, evidence_.step()));
    if (!order.gifts.empty()) return;
    if (candidates_.front().cause.id == CauseId::kClock) trials_.wait_for_next_second();
    if (outcome_.sizing) return;
    special.reference = &evidence_.b;
    special.goes_on = true;
    special.sought = compare::sought_in_replay(report_, evidence_.a, evidence_.b);
  }

  void keep(const ProcessReplays::Order& order, const Recording& run) {
    if (order.gifts.empty() && !outcome_.sizing) outcome_.sizing = run;
    if (Candidate* candidate = to_trace(order)) {
      candidate->traced.push_back(run);
      candidate->first_traced = order.expected;
    }
  }

  Cause proved_cause(const experiment::ReplayedCause& found) {
    const Candidate& candidate = owner_of(found.lines);
    const note::Chance& line = lines_[found.lines.front()].front();
    Cause cause = candidate.how->cause != nullptr ? candidate.how->cause(line) : candidate.cause;
    cause.proved = found.proof.holds;
    cause.evidence = fmt::format(
        "{} plain runs differ; replaying one run's values from this source reproduced that run in "
        "{} of {} tries",
        found.targets, found.proof.without.runs - found.proof.without.odd,
        found.proof.without.runs);
    if (candidate.guess != nullptr) causes::place_like(cause, *candidate.guess);
    causes::place_at(cause, line.at, evidence_.a);
    if (line.at) cause.library = line.library.value_or("");
    cause.line_confirmed = line.at && found.is_narrowed;
    report_.experiments.push_back({fmt::format("replaying {}", spelling(cause.id)),
                                   found.proof.without.runs, Experiment::Outcome::kAgrees});
    return cause;
  }

  void locate(Cause& cause, const experiment::ReplayedCause& found, const causes::NeededPin& needed,
              const Special& others_held) {
    const Candidate& candidate = owner_of(found.lines);
    std::vector<note::Chance> lines;
    for (const size_t line : found.lines) lines.push_back(lines_[line].front());
    if (candidate.how->locate != nullptr)
      candidate.how->locate(cause, {evidence_, lines, candidate.traced, needed, others_held});
    std::vector<std::string> others;
    for (const note::Chance& line : lines) {
      if (line.at && !causes::is_at(cause, line.at)) others.push_back(line.at.text());
    }
    if (!others.empty()) cause.evidence += "; it is also used at " + listed(others);
  }

  void report_causes(const experiment::ReplayResult& result, ProcessReplays& replays) {
    report_.causes.clear();
    experiment::PinSet sufficient = 0;
    for (const experiment::ReplayedCause& found : result.causes) {
      report_.causes.push_back(proved_cause(found));
      sufficient |= pins_.pin_for(report_.causes.back());
    }
    report_.notes.add(finding::RareCauseOpenInReplays{
        result.whole_replays, experiment::rate_not_ruled_out(result.whole_replays)});
    trials_.progress().estimate("finding the line", 1);
    trials_.progress().know(experiment::known_from(report_));
    if (result.borrowed > 0) report_.notes.add(finding::ReusedRuns{result.borrowed});
    try {
      for (size_t i = 0; i < result.causes.size() && result.causes[i].is_narrowed; ++i) {
        ProcessReplays::Gift held;
        for (const experiment::ReplayedCause& other : result.causes) {
          if (&other != &result.causes[i])
            held.lines.insert(held.lines.end(), other.lines.begin(), other.lines.end());
        }
        Cause& cause = report_.causes[i];
        locate(cause, result.causes[i], {laboratory_, sufficient, pins_.pin_for(cause), true},
               replays.special_for({.gifts = {held}}));
      }
    } catch (const experiment::BudgetSpent&) {
      outcome_.budget_spent = true;
    }
  }

  Report& report_;
  const compare::RecordingComparison& comparison_;
  experiment::Trials& trials_;
  experiment::ProcessLaboratory& laboratory_;
  const causes::CausePins& pins_;
  causes::Evidence evidence_;
  std::vector<ProcessReplays::Line> lines_;
  std::vector<Candidate> candidates_;
  ReplayOutcome outcome_;
};

}  // namespace

ReplayOutcome explain_by_replay(Report& report, const compare::RecordingComparison& comparison,
                                experiment::Trials& trials,
                                experiment::ProcessLaboratory& laboratory,
                                experiment::Prover& prover, const causes::CausePins& pins) {
  return ReplayExplainer(report, comparison, trials, laboratory, pins).explain(prover);
}

}  // namespace traindiff::commands
