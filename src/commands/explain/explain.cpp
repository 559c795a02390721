#include "commands/explain/explain.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/median.hpp"
#include "base/text.hpp"
#include "causes/cause_pins.hpp"
#include "causes/definition.hpp"
#include "causes/diagnosis.hpp"
#include "causes/evidence/evidence.hpp"
#include "causes/first_layer.hpp"
#include "causes/guesses.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/statements.hpp"
#include "causes/native_pins.hpp"
#include "causes/parallel_kernel.hpp"
#include "commands/explain/by_replay.hpp"
#include "commands/explain/other_date.hpp"
#include "experiment/known.hpp"

namespace traindiff::commands {
namespace {

// Launches, for estimates of the time left.
constexpr int kUsualReplays = 5;
constexpr int kUsualSearchRuns = 8;

std::string counts_phrase(const experiment::RerunCounts& counts) {
  return fmt::format("{} of {} reruns differ", counts.differing(), counts.reruns());
}

// Steps are timed in the runs that the proof needed anyway.
void measure_cost(Cause& cause, const std::vector<double>& pinned,
                  const std::vector<double>& released) {
  if (pinned.empty() || released.empty() || median(released) <= 0) return;
  cause.fix_cost = median(pinned) / median(released) - 1;
  const auto [least_pinned, most_pinned] = std::minmax_element(pinned.begin(), pinned.end());
  const auto [least_released, most_released] =
      std::minmax_element(released.begin(), released.end());
  cause.fix_cost_is_noise = *least_pinned <= *most_released && *least_released <= *most_pinned;
}

class Explainer {
 public:
  Explainer(experiment::Trials& trials, int reruns)
      : trials_(trials), laboratory_(trials, reruns > 1), search_(laboratory_, prover_) {
    prover_.report_to(trials.progress());
  }

  Report explain(int reruns) && {
    try {
      rerun_as_it_is(reruns);
    } catch (const experiment::BudgetSpent&) {
      budget_spent_ = true;
    }
    try {
      if (judge_as_it_is()) {
        find_causes();
      } else if (report_.verdict == Verdict::kIdentical) {
        trials_.progress().estimate("testing whether the date matters", 1);
        trials_.progress().know(fmt::format("{} runs agree", as_it_is().reruns() + 1));
        try_another_date(report_, laboratory_, prover_);
      }
    } catch (const experiment::BudgetSpent&) {
      budget_spent_ = true;
    }
    finish();
    return std::move(report_);
  }

 private:
  experiment::RerunCounts as_it_is() const { return search_.history().front().second; }

  // The last third of the reruns of a script with workers is there to provoke a rare race.
  void rerun_as_it_is(int reruns) {
    trials_.progress().estimate("looking for a difference", reruns + 2);
    if (!search_.try_pins(0, reruns - reruns / 3).agrees()) return;
    const bool has_workers = laboratory_.series(0).reference->has<note::Concurrency>();
    if (has_workers) laboratory_.jostle();
    was_provoked_ = search_.try_pins(0, reruns).differing() > 0 && has_workers;
  }

  // True if the runs differ, so that there is something to explain.
  bool judge_as_it_is() {
    const experiment::ProcessLaboratory::Series& runs = laboratory_.series(0);
    if (runs.latest && runs.latest->manifest().outcome.failed()) {
      report_ = causes::failure_report(*runs.latest, fmt::format("run {}", trials_.launches()),
                                       trials_.request().secrets());
      return false;
    }
    if (as_it_is().reruns() == 0 && !as_it_is().failed) {
      make_inconclusive(report_, finding::BudgetEndedBeforeTwoRuns());
      return false;
    }
    compare::RecordingComparison comparison =
        compare::compare_recordings(*runs.reference, *runs.latest);
    causes::add_findings(comparison, *runs.reference, *runs.latest);
    comparison_ = comparison;
    report_ = std::move(comparison.report);
    return report_.verdict == Verdict::kDifferent && !comparison_->runs_agree;
  }

  void begin_phase(const char* phase, int launches, int for_proof = 0) {
    trials_.progress().estimate(phase, launches, for_proof);
    trials_.progress().know(experiment::known_from(report_));
  }

  void find_causes() {
    const experiment::ProcessLaboratory::Series& runs = laboratory_.series(0);
    pins_.emplace(causes::FirstRuns{*runs.reference, *runs.differing, laboratory_.has_leftovers(),
                                    laboratory_.starts_cold()});
    laboratory_.begin_experiments(*runs.reference, *runs.differing, pins_->pins());
    begin_phase("finding the cause", 3, kUsualReplays);
    const ReplayOutcome replayed =
        explain_by_replay(report_, *comparison_, trials_, laboratory_, prover_, *pins_);
    budget_spent_ = replayed.budget_spent;
    begin_phase("looking for further causes", 1);
    if (!budget_spent_) find_further_causes();
    begin_phase("examining the difference", 1);
    size_divergence(replayed.sizing);
    if (causes::Evidence(*runs.reference, *runs.differing, *comparison_).differing(Kind::kBatch) ==
        nullptr)
      causes::find_first_layer(report_, trials_, trials_.request().setup, trials_.request().setup);
  }

  // What the replays have proved stands, unless the pins prove more. A kernel that seldom varies
  // would hide from the former and mislead the latter, so it is looked for, and made to vary.
  void find_further_causes() {
    const auto proved = [&] {
      return std::count_if(report_.causes.begin(), report_.causes.end(),
                           [](const Cause& cause) { return cause.proved; });
    };
    const auto by_replay = proved();
    const bool has_shown =
        !report_.causes.empty() && report_.causes.front().id == CauseId::kParallelKernel;
    const std::optional<Cause> kernel =
        has_shown ? std::nullopt : causes::find_varying_op(laboratory_);
    if (kernel) {
      std::erase_if(report_.causes,
                    [&](const Cause& it) { return causes::is_same_cause(it, *kernel); });
      report_.causes.push_back(*kernel);
      laboratory_.crowd();
    } else if (by_replay > 0) {
      return;
    }
    const Report before = report_;
    try {
      find_causes_by_pins();
    } catch (const experiment::BudgetSpent&) {
      budget_spent_ = true;
    }
    if (by_replay > 0 && proved() <= by_replay) report_ = before;
  }

  void find_causes_by_pins() {
    begin_phase("finding the cause", kUsualSearchRuns, experiment::kUsualProofRuns);
    experiment::PinSet suspected = 0;
    for (const Cause& guess : report_.causes) suspected |= pins_->pin_for(guess);
    if (!report_.causes.empty() && report_.causes.front().id == CauseId::kRace)
      laboratory_.jostle();
    const std::vector<experiment::PinSet> ladder = laboratory_.pins().ladder(
        report_.causes.empty() ? 0 : pins_->pin_for(report_.causes.front()), suspected);
    const experiment::SearchResult result = search_.find_causes(ladder);
    budget_spent_ = result.budget_spent;
    report_.warnings.add_names<finding::PinsFail>(laboratory_.pins().labels(result.unusable));
    if (result.sufficient) {
      add_causes(result);
    } else if (!budget_spent_ && !ladder.empty()) {
      add_remaining_origin(ladder.back() & ~result.unusable);
    }
  }

  causes::NeededPin needed_pin(const experiment::Member& member, experiment::PinSet sufficient) {
    causes::NeededPin needed{laboratory_, sufficient, member.pin, member.proof.holds};
    for (const Cause& guess : comparison_->report.causes) {
      if (causes::is_same_cause(guess, pins_->at(member.pin).cause)) needed.guess = &guess;
    }
    return needed;
  }

  Cause cause_for(const causes::NeededPin& needed, const experiment::RerunCounts& pinned,
                  const experiment::RerunCounts& released) {
    const causes::CausePin& pin = pins_->at(needed.pin);
    Cause cause = pin.cause;
    cause.evidence = fmt::format("with {}: {}; without that: {}", pin.pin.label,
                                 counts_phrase(pinned), counts_phrase(released));
    cause.proved = needed.is_proved && !pin.confirm;
    // The evidence's guess at the line stands until an experiment finds a better one.
    if (needed.guess != nullptr) causes::place_like(cause, *needed.guess);
    if (pin.timing == causes::Timing::kNothing) return cause;
    measure_cost(cause, laboratory_.series(needed.sufficient).step_seconds,
                 laboratory_.series(needed.released()).step_seconds);
    if (pin.timing == causes::Timing::kCostUnlessFaster && cause.fix_cost < 0.0 &&
        !cause.fix_cost_is_noise)
      cause.fix_cost.reset();
    return cause;
  }

  void add_causes(const experiment::SearchResult& result) {
    // Until the set has been narrowed, most of its members are innocent.
    std::vector<experiment::Member> members = result.members;
    std::erase_if(
        members, [](const experiment::Member& member) { return member.released.differing() == 0; });
    if (members.size() < result.members.size())
      report_.notes.add(finding::PinsNotNarrowed{result.pinned.reruns(),
                                                 laboratory_.pins().labels(*result.sufficient)});
    // Runs that share a folder only because of a pin do not find each other's files without it.
    if (pins_->repeats_names(*result.sufficient) && !laboratory_.uses_leftovers()) {
      std::erase_if(members, [&](const experiment::Member& member) {
        return member.pin == laboratory_.pins().with(experiment::Reach::kFiles);
      });
    }
    if (members.empty()) return;
    std::stable_partition(members.begin(), members.end(),
                          [](const experiment::Member& member) { return member.proof.holds; });
    report_.causes.clear();
    std::vector<causes::NeededPin> needed;
    for (const experiment::Member& member : members) {
      needed.push_back(needed_pin(member, *result.sufficient));
      report_.causes.push_back(cause_for(needed.back(), result.pinned, member.released));
    }
    report_.notes.add(finding::RareCauseOpenUnderPins{
        experiment::rate_not_ruled_out(laboratory_.series(*result.sufficient).whole_reruns)});
    begin_phase("finding the line", 2 * static_cast<int>(needed.size()));
    examine(needed);
    causes::merge_native_hashing(report_.causes);
  }

  // Every proof is finished before any line is sought, since --budget can end this at any launch.
  void examine(const std::vector<causes::NeededPin>& needed) {
    for (size_t i = 0; i < needed.size(); ++i) {
      if (const auto& confirm = pins_->at(needed[i].pin).confirm)
        report_.causes[i].proved = confirm(report_.causes[i], needed[i]) && needed[i].is_proved;
    }
    for (size_t i = 0; i < needed.size(); ++i) {
      const causes::CausePin& pin = pins_->at(needed[i].pin);
      if (pin.locate && causes::is_same_cause(report_.causes[i], pin.cause))
        pin.locate(report_.causes[i], needed[i]);
    }
  }

  void add_remaining_origin(experiment::PinSet pins) {
    report_.notes.add(finding::NothingProved());
    const experiment::ProcessLaboratory::Series& runs = laboratory_.series(pins);
    if (!runs.differing) return;
    // The evidence of these runs is free of whatever the pins did remove.
    const compare::RecordingComparison remaining =
        compare::compare_recordings(*runs.reference, *runs.differing);
    std::vector<Cause> causes =
        causes::likely_causes(causes::Evidence(*runs.reference, *runs.differing, remaining));
    std::erase_if(causes, [](const Cause& cause) {
      return !causes::definition_of(cause.id).can_outlast_its_pins;
    });
    // A pin that did not help may just not have reached the cause, so a guess with a line stands.
    if (causes.empty() && !report_.causes.empty() && report_.causes.front().line > 0) return;
    if (causes.empty()) {
      causes.push_back(causes::worded(
          causes::new_cause(CauseId::kEnvironment,
                            "the runs still differ with every source of variation that traindiff "
                            "knows held constant"),
          "something from outside the script changes between runs",
          "see what this line reads: a file, a service, a device or a native library"));
    }
    report_.causes = std::move(causes);
    if (report_.causes.front().id != CauseId::kLeftoverFile)
      causes::locate_by_chance(report_.causes.front(), pins, laboratory_);
  }

  void size_divergence(const std::optional<Recording>& at_hand) {
    const Divergence& first = *comparison_->report.first_divergence;
    if (comparison_->divergence.first.empty()) return;
    const experiment::ProcessLaboratory::Series& runs = laboratory_.series(0);
    const Recording& later = *runs.differing;
    const bool lacks_size = !first.at_exit && !first.tensor.deviation;
    const auto sought = compare::sought_in_replay(report_, *runs.reference, later);
    if (!lacks_size && sought.empty()) return;
    const Recording replay = at_hand ? *at_hand
                                     : laboratory_.run({.reference = &later,
                                                        .step_limit = lacks_size ? first.step : 0,
                                                        .label = "rerun",
                                                        .sought = sought});
    if (lacks_size) compare::size_first_divergence(*comparison_, later, replay);
    report_.first_divergence = comparison_->report.first_divergence;
    if (report_.steps_are_passes) bound_by_first_divergence(report_);
    compare::size_sought(report_, *runs.reference, later, replay);
  }

  void finish() {
    const experiment::RerunCounts plain = as_it_is();
    report_.runs = plain.reruns() + 1;
    report_.launches = trials_.launches();
    if (report_.verdict == Verdict::kDifferent) {
      if (!comparison_->runs_agree)
        report_.headline = finding::RerunsDiffer{plain.differing(), plain.reruns()};
      causes::add_drift_cause(*comparison_, report_.causes);
    } else if (report_.verdict == Verdict::kIdentical) {
      report_.headline = finding::RunsAgree{report_.runs, scope_of(report_)};
      report_.qualifiers.add(
          finding::RareCauseOpen{experiment::rate_not_ruled_out(plain.reruns())});
    }
    if (was_provoked_) report_.notes.add(finding::ShownByJostling());
    if (laboratory_.series(0).is_put_off) report_.notes.add(finding::RunsStartedAfresh());
    if (budget_spent_ && plain.reruns() > 0) report_.warnings.add(finding::BudgetRanOut());
    std::vector<Experiment> searched;
    for (const auto& [pins, counts] : search_.history()) {
      if (counts.reruns() == 0 && !counts.failed) continue;
      searched.push_back(
          {laboratory_.pins().label(pins), counts.reruns() + 1,
           counts.failed ? Experiment::Outcome::kFails : Experiment::Outcome::kCountedReruns,
           counts.differing()});
    }
    report_.experiments.insert(report_.experiments.begin(), searched.begin(), searched.end());
  }

  experiment::Trials& trials_;
  experiment::ProcessLaboratory laboratory_;
  experiment::Prover prover_;
  experiment::Search search_;
  std::optional<causes::CausePins> pins_;
  std::optional<compare::RecordingComparison> comparison_;
  Report report_;
  bool budget_spent_ = false;
  bool was_provoked_ = false;
};

}  // namespace

Report explain(experiment::Trials& trials, int reruns) {
  return Explainer(trials, reruns).explain(reruns);
}

}  // namespace traindiff::commands
