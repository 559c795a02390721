#include "commands/bisect/bisect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "causes/diagnosis.hpp"
#include "causes/evidence/conditions.hpp"
#include "causes/first_layer.hpp"
#include "commands/bisect/bisect_sides.hpp"
#include "compare/runs/departure.hpp"
#include "compare/runs/step_history.hpp"
#include "experiment/minimise.hpp"
#include "experiment/proof.hpp"
#include "launch/settings/knobs.hpp"
#include "launch/settings/secrets.hpp"
#include "recording/layout.hpp"

namespace traindiff::commands {
namespace {

enum class Effect : uint8_t { kNone, kOtherBits, kFailure, kUnclear };

// The runs under one mixture of the two environments.
struct Sample {
  std::optional<Recording> first;
  std::vector<Effect> effects;
  std::vector<uint64_t> departures;

  bool repeats() const {
    return std::equal(departures.begin() + 1, departures.end(), departures.begin()) &&
           std::equal(effects.begin() + 1, effects.end(), effects.begin());
  }
};

experiment::Choice without(experiment::Choice choice, const experiment::Choice& dropped) {
  std::erase_if(choice, [&](size_t change) {
    return std::count(dropped.begin(), dropped.end(), change) > 0;
  });
  return choice;
}

class Bisection {
 public:
  Bisection(experiment::Trials& trials, const BisectRequest& request)
      : trials_(trials), sides_(request), everything_(sides_.changes().all().size()) {
    std::iota(everything_.begin(), everything_.end(), 0);
    if (everything_.empty()) {
      throw Error(fmt::format("{} and {} hold the same settings, so there is nothing to bisect",
                              request.good, request.bad));
    }
  }

  Report run() && {
    try {
      if (good_side_repeats() && sides_differ()) {
        find_causes();
        causes::find_first_layer(report_, trials_, sides_.setup_for({}),
                                 sides_.setup_for(everything_));
      }
    } catch (const experiment::BudgetSpent&) {
      report_.warnings.add(finding::BudgetRanOut());
      if (report_.verdict == Verdict::kError) stop(finding::BudgetEndedBeforeBothSides());
    }
    report_.launches = trials_.launches();
    report_.skipped.add(sides_.skipped());
    return std::move(report_);
  }

 private:
  Sample& sample(experiment::Choice choice, size_t runs) {
    std::sort(choice.begin(), choice.end());
    Sample& found = samples_[choice];
    while (found.effects.size() < runs) {
      if (found.first) trials_.wait_for_next_second();
      launch(choice, found);
    }
    return found;
  }

  void launch(const experiment::Choice& choice, Sample& into) {
    launch::RunRequest request = trials_.request();
    request.setup = sides_.setup_for(choice);
    request.setup.requests.add(request::VariableReads());
    request.label = fmt::format("launch {}: {} of {}", trials_.launches() + 1, choice.size(),
                                counted(everything_.size(), "change"));
    const std::optional<Recording>& good = samples_[{}].first;
    const bool is_first_of_a_side = !into.first && (choice.empty() || choice == everything_);
    if (good) request.plan.reference = good->folder();
    request.plan.stop_at_difference = !is_first_of_a_side && sought_ == Effect::kOtherBits;
    request.plan.store_final_values = is_first_of_a_side;
    const Recording run = trials_.run(request);
    for (const auto& read : run.notes<note::Getenv>()) looked_up_.insert(read.name);
    if (!into.first) into.first = run;
    const std::optional<uint64_t> departure =
        compare::departure_of(*good, run, compare::Doubtful::kNoVerdict);
    into.effects.push_back(!run.defect().empty() ? Effect::kFailure
                           : !departure          ? Effect::kUnclear
                           : *departure == 0     ? Effect::kNone
                                                 : Effect::kOtherBits);
    into.departures.push_back(departure.value_or(1));
  }

  Settings secrets_under(const experiment::Choice& choice) const {
    return launch::with_secrets_of(trials_.request().command,
                                   sides_.setup_for(choice).environment());
  }

  bool has_effect(Effect effect) const { return effect == sought_ || effect == Effect::kFailure; }

  bool stop(const Finding& reason) {
    make_inconclusive(report_, reason, finding::NothingToBisect());
    return false;
  }

  void compare(const Recording& a, const Recording& b) {
    report_ = compare::compare_recordings(a, b).report;
    report_.history = compare::history_of(a, b, report_.differing);
    causes::add_changes_table(report_, {causes::conditions_of(a), causes::conditions_of(b)}, "good",
                              "bad", /*brief=*/0);
    report_.warnings = causes::warnings_of(a);
    report_.warnings.add(causes::warnings_of(b));
    report_.logs = {layout::output(a.folder()), layout::output(b.folder())};
    report_.runs = trials_.launches();
  }

  bool good_side_repeats() {
    const Recording& good = *sample({}, 1).first;
    if (good.manifest().outcome.failed()) {
      report_ = causes::failure_report(good, "under the good environment, the command",
                                       secrets_under({}));
      return false;
    }
    compare(good, good);
    if (report_.verdict != Verdict::kIdentical) return false;
    report_.verdict = Verdict::kError;  // until the other side has run
    if (sample({}, 2).repeats()) return true;
    return stop_as_unrepeatable();
  }

  bool stop_as_unrepeatable() {
    report_.next = finding::Quoted{launch::command_line_for("explain", trials_.request())};
    return stop(finding::GoodSideVaries());
  }

  bool sides_differ() {
    const Sample& bad = sample(everything_, 2);
    const Recording& good = *samples_[{}].first;
    if (bad.repeats() && bad.effects.front() == Effect::kNone) {
      compare(good, *bad.first);
      return try_without_profile();
    }
    if (bad.effects.front() == Effect::kUnclear) {
      compare(good, *bad.first);
      return false;
    }
    sought_ = bad.effects.front() == Effect::kFailure ? Effect::kFailure : Effect::kOtherBits;
    if (sought_ == Effect::kFailure) {
      report_ = causes::failure_report(*bad.first, "under the bad environment, the command",
                                       secrets_under(everything_));
      report_.headline = report_.reason;
      report_.causes.clear();
      report_.runs = trials_.launches();
    } else {
      compare(good, *bad.first);
      report_.headline = finding::EnvironmentsDiffer();
    }
    report_.facts.differs = true;
    conclude(report_);
    if (!std::all_of(bad.effects.begin(), bad.effects.end(),
                     [&](Effect effect) { return has_effect(effect); })) {
      return stop(finding::BadSideSometimesAgrees());
    }
    if (!bad.repeats()) report_.warnings.add(finding::BadSideVaries());
    return true;
  }

  // A setting of the profile can hide a variable's effect in ways that no list foresees.
  bool try_without_profile() {
    const Report under_profile = report_;
    if (!sides_.drop_profile_settings()) return false;
    samples_.clear();
    report_.verdict = Verdict::kError;  // until both sides have run again
    if (good_side_repeats()) return sides_differ();
    report_ = under_profile;
    report_.notes.add(finding::OnlyUnderProfile());
    return false;
  }

  void find_causes() {
    const auto shows_effect = [&](const experiment::Choice& choice) {
      return has_effect(sample(choice, 1).effects.front());
    };
    experiment::Choice remaining = everything_;
    do {
      const auto unlikely =
          std::stable_partition(remaining.begin(), remaining.end(), [&](size_t change) {
            const std::string& name = sides_.changes().all()[change].variable;
            return launch::find_knob(name) != nullptr || looked_up_.contains(name);
          });
      experiment::Choice found =
          experiment::smallest_with_effect(remaining, unlikely - remaining.begin(), shows_effect);
      const bool is_coupled = sought_ != Effect::kFailure && fails(found) && found != remaining;
      if (is_coupled) found = with_what_it_needs(found, without(remaining, found));
      remaining = without(remaining, found);
      if (!shows_effect(found)) continue;
      report_.causes.push_back(cause_for(found, is_coupled));
      confirm(found, is_coupled, report_.causes.back());
      if (report_.causes.empty() || !report_.causes.back().proved) return;
    } while (!remaining.empty() && shows_effect(remaining));
  }

  bool fails(const experiment::Choice& choice) {
    return sample(choice, 1).effects.front() == Effect::kFailure;
  }

  // A new folder and a new file name work only together, and neither side is broken by them.
  experiment::Choice with_what_it_needs(const experiment::Choice& broken,
                                        const experiment::Choice& others) {
    const auto with = [&](experiment::Choice added) {
      added.insert(added.begin(), broken.begin(), broken.end());
      return added;
    };
    if (fails(with(others))) return broken;
    return with(experiment::smallest_with_effect(
        others, 0, [&](const experiment::Choice& added) { return !fails(with(added)); }));
  }

  // The bad environment's `name`, with the changes in `undone` taken back.
  std::string fix_for(const std::string& name, const experiment::Choice& undone) const {
    const Settings mended = sides_.changes().with(without(everything_, undone));
    const auto value = mended.find(name);
    if (!launch::is_variable_name(name)) {
      return value == mended.end() ? "leave out " + name
             : name == "--seed"    ? "--seed " + value->second
                                   : fmt::format("--set {}={}", name, value->second);
    }
    if (value == mended.end()) return "unset " + name;
    return fmt::format("export {}={}", name,
                       shell_quoted(launch::storable_value(name, value->second)));
  }

  Cause cause_for(const experiment::Choice& found, bool is_coupled) const {
    Cause cause =
        causes::new_cause(CauseId::kEnvironment, "found by bisection, and not yet confirmed");
    std::vector<std::string> descriptions;
    for (const size_t position : found) {
      descriptions.push_back(sides_.changes().all()[position].description());
      add_once(cause.variables, sides_.changes().all()[position].variable);
    }
    cause.summary =
        joined(descriptions, " together with ") +
        (sought_ == Effect::kFailure ? " makes the command fail" : " changes the result");
    std::vector<std::string> fixes;
    for (const std::string& name : cause.variables) fixes.push_back(fix_for(name, found));
    cause.fix =
        is_coupled ? joined(fixes, "; ") : fix_for(cause.variables.front(), {found.front()});
    return cause;
  }

  experiment::RunOutcome run_again(experiment::Choice choice, bool is_coupled) {
    std::sort(choice.begin(), choice.end());
    Sample& runs = samples_[choice];
    launch(choice, runs);
    const Effect effect = runs.effects.back();
    if (effect == Effect::kUnclear) return experiment::RunOutcome::kUnclear;
    // Changes that only work together break the command when one is left out.
    return (is_coupled ? effect == sought_ : has_effect(effect)) ? experiment::RunOutcome::kOdd
                                                                 : experiment::RunOutcome::kUsual;
  }

  // Each member has to be needed.
  void confirm(const experiment::Choice& found, bool is_coupled, Cause& cause) {
    experiment::Proof all{.holds = true};
    for (const size_t member : found) {
      const experiment::Proof proof = prover_.prove(
          [&](bool with_it) {
            return run_again(with_it ? found : without(found, {member}), is_coupled);
          },
          {1, 1});
      all = {proof.holds,
             {all.with.runs + proof.with.runs, all.with.odd + proof.with.odd},
             {all.without.runs + proof.without.runs, all.without.odd + proof.without.odd}};
      if (!all.holds) break;
    }
    cause.proved = all.holds;
    cause.evidence = fmt::format(
        "with only {} changed: {} of {} {}; without {}: {} of {}",
        found.size() > 1 ? "these" : "this", all.with.odd, counted(all.with.runs, "run"),
        sought_ == Effect::kFailure ? "fail" : "differ from the good side",
        found.size() > 1 ? "any one of them" : "it", all.without.odd, all.without.runs);
    if (found.size() > 1 || all.without.odd == 0) return;
    report_.causes.clear();
    stop_as_unrepeatable();
  }

  experiment::Trials& trials_;
  BisectSides sides_;
  experiment::Prover prover_;
  experiment::Choice everything_;
  std::map<experiment::Choice, Sample> samples_;
  std::set<std::string> looked_up_;
  Effect sought_ = Effect::kNone;
  Report report_;
};

}  // namespace

Report bisect(experiment::Trials& trials, const BisectRequest& request) {
  return Bisection(trials, request).run();
}

}  // namespace traindiff::commands
