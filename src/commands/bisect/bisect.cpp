#include "commands/bisect/bisect.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "baselines/rerun.hpp"
#include "causes/diagnosis.hpp"
#include "causes/first_layer.hpp"
#include "commands/bisect/culprit_search.hpp"
#include "commands/bisect/package_cause.hpp"
#include "compare/runs/departure.hpp"
#include "compare/runs/step_history.hpp"
#include "experiment/budget.hpp"
#include "launch/settings/secrets.hpp"
#include "recording/layout.hpp"

namespace traindiff::commands {
namespace {

enum class Scope : uint8_t { kVariables, kLoadedPackages, kAllPackages };

// With packages under test, PATH leads to their Python, and the command must not name another.
launch::RunRequest request_for(launch::RunRequest request, const Sides& sides, Scope scope) {
  for (const Side& side : sides) {
    if (side.baseline) request = baselines::request_like(*side.baseline, std::move(request));
  }
  std::string& program = request.command.front();
  if (scope != Scope::kVariables && packages::is_named_python(program)) program = "python";
  if (scope != Scope::kVariables && program.find('/') != std::string::npos &&
      packages::python_of_environment(program))
    program = fs::path(program).filename();
  return request;
}

class Bisection {
 public:
  // `asked` is the user's own request.
  Bisection(experiment::Trials& trials, const launch::RunRequest& asked,
            const BisectRequest& request, const Sides& given, Scope scope)
      : trials_(trials),
        asked_(asked),
        request_(request),
        given_(given),
        sides_(given, request,
               scope == Scope::kVariables
                   ? nullptr
                   : std::make_unique<PackageChanges>(
                         given, asked.command.front(), scope == Scope::kAllPackages,
                         [&trials] { trials.throw_if_budget_spent(); })),
        samples_(trials, sides_),
        good_(sides_.mixture({})),
        bad_(sides_.mixture(sides_.everything())) {
    trials.change_request(request_for(asked, given, scope));
  }

  Report run() {
    if (sides_.everything().empty()) {
      end_without_changes();
    } else {
      search();
    }
    // A package may have written beside its own files, in an environment that ends with this
    // object.
    if (sides_.packages() != nullptr) trials_.restore_files();
    put_behaviour_first(report_.causes);
    report_.launches = trials_.launches();
    report_.skipped.add(sides_.skipped());
    if (sides_.packages() != nullptr) add_remarks_on_packages();
    return std::move(report_);
  }

  // What to try next, where these sides could not show the difference.
  std::optional<Scope> wider_scope() const { return wider_scope_; }

 private:
  bool lacks_unloaded() const {
    return sides_.packages() != nullptr && sides_.packages()->selections().lacks_unloaded;
  }
  Finding doubt() const {
    return sides_.packages() == nullptr ? Finding() : sides_.packages()->selections().doubt;
  }

  void end_without_changes() {
    if (lacks_unloaded()) wider_scope_ = Scope::kAllPackages;
    if (wider_scope_ || doubt()) return stop(doubt());
    throw Error(fmt::format("{} and {} hold the same settings{}, so there is nothing to bisect",
                            given_[0].label, given_[1].label,
                            sides_.packages() == nullptr ? "" : " and packages"));
  }

  void search() {
    try {
      trials_.progress().estimate("comparing the two sides", 4);
      const std::optional<Effect> sought = compare_sides();
      if (!sought) return;
      Inquiry inquiry{sides_,
                      samples_,
                      request_.compare,
                      *sought,
                      *bad_run_,
                      report_,
                      experiment::Ties(sides_.everything().size())};
      inquiry.prover.report_to(trials_.progress());
      find_causes(inquiry, *good_run_);
      trials_.progress().estimate("examining the difference", 2);
      if (sides_.packages() == nullptr)
        causes::find_first_layer(report_, trials_, sides_.setup_for(good_), sides_.setup_for(bad_));
    } catch (const DoesNotRepeat& failure) {
      report_.causes.clear();
      report_.next = finding::Quoted{launch::command_line_for("explain", asked_)};
      stop(failure.reason);
    } catch (const experiment::BudgetSpent&) {
      report_.warnings.add(finding::BudgetRanOut());
      if (report_.verdict == Verdict::kError) stop(finding::BudgetEndedBeforeBothSides());
    }
  }

  void add_remarks_on_packages() {
    report_.skipped.add(sides_.packages()->selections().skipped);
    if (const auto& names = sides_.packages()->supply().uv().downloaded(); !names.empty())
      report_.notes.add(finding::PackagesFetched{names, packages::Uv::cache()});
  }

  void stop(const Finding& reason) {
    make_inconclusive(report_, reason, finding::NothingToBisect());
  }

  // Runs see their packages in an environment of ours, which is gone when the report is read.
  Findings warnings_of(const Recording& run, size_t side) const {
    Findings warnings = causes::warnings_of(run);
    if (sides_.packages() == nullptr) return warnings;
    const std::string trial = sides_.packages()->environment().prefix();
    std::string own = sides_.packages()->selections().environments[side];
    if (own.empty()) own = fmt::format("(the environment of {})", given_[side].label);
    for (Finding& each : warnings) {
      if (auto* quoted = each.as<finding::Quoted>())
        quoted->text = replaced(quoted->text, {{trial, own}});
    }
    return warnings;
  }

  void compare(const Recording& a, const Recording& b) {
    report_ = compare::compare_recordings(a, b).report;
    report_.history = compare::history_of(a, b, report_.differing);
    causes::add_changes_table(report_, {causes::conditions_of(a), causes::conditions_of(b)}, "good",
                              "bad", /*brief=*/0);
    report_.warnings = warnings_of(a, 0);
    report_.warnings.add(warnings_of(b, &b == good_run_ ? 0 : 1));
    report_.logs = {layout::output(a.folder()), layout::output(b.folder())};
    report_.runs = trials_.launches();
  }

  Report failure_of(const Recording& run, const Mixture& side) const {
    Report report = causes::failure_report(
        run, fmt::format("in the {} environment, the command", side == good_ ? "good" : "bad"),
        launch::with_secrets_of(asked_.command, sides_.setup_for(side).environment()));
    report.warnings = warnings_of(run, side == good_ ? 0 : 1);
    return report;
  }

  Recording rerun(const Mixture& side) {
    trials_.wait_for_next_second();
    return samples_.launch(
        side, {side == good_ ? "the good side again" : "the bad side again", good_run_});
  }

  bool good_side_repeats() {
    if (!good_side_repeats_)
      good_side_repeats_ = samples_.effect_of(*good_run_, rerun(good_)) == Effect::kNone;
    return *good_side_repeats_;
  }

  void require_good_side_to_repeat() {
    if (!good_side_repeats()) throw DoesNotRepeat{finding::GoodSideVaries()};
  }

  bool run_good_side() {
    good_run_ = &samples_.whole(good_, {.purpose = "the good side", .stores_values = true});
    if (good_run_->manifest().outcome.failed()) {
      report_ = failure_of(*good_run_, good_);
      if (lacks_unloaded()) wider_scope_ = Scope::kAllPackages;
      return false;
    }
    compare(*good_run_, *good_run_);
    if (report_.verdict != Verdict::kIdentical) return false;
    report_.verdict = Verdict::kError;  // until the other side has run
    return true;
  }

  // How the bad side differs, if it does. With packages, the search itself shows whether the sides
  // repeat: a proof among them needs every run to, where one among variables does not.
  std::optional<Effect> compare_sides() {
    if (!run_good_side()) return std::nullopt;
    const bool has_packages = sides_.packages() != nullptr;
    if (!has_packages) require_good_side_to_repeat();
    Samples::Launch launch{
        .purpose = "the bad side", .reference = good_run_, .stores_values = true};
    // A tracer can change what a compiler captures.
    if (has_packages && !good_run_->has<note::Compiled>())
      launch.requests.add(request::PackageCalls());
    bad_run_ = &samples_.whole(bad_, launch);
    const Effect effect = samples_.effect_of(*good_run_, *bad_run_);
    if (effect == Effect::kUnclear) {
      compare(*good_run_, *bad_run_);
      return std::nullopt;
    }
    if (has_packages && effect == Effect::kOtherBits) return report_difference(effect);
    if (has_packages) require_good_side_to_repeat();
    const Recording again = rerun(bad_);
    const Effect second = samples_.effect_of(*good_run_, again);
    if (effect == Effect::kNone && second == Effect::kNone) return report_agreement();
    report_difference(effect == Effect::kFailure ? effect : Effect::kOtherBits);
    if (effect == Effect::kNone || (second != effect && second != Effect::kFailure)) {
      stop(finding::BadSideSometimesAgrees());
      return std::nullopt;
    }
    if (effect == Effect::kOtherBits && samples_.effect_of(*bad_run_, again) != Effect::kNone)
      report_.warnings.add(finding::BadSideVaries());
    return effect;
  }

  Findings contradictions() const {
    Findings found;
    found.add(given_[0].contradiction(*good_run_, asked_.command));
    if (bad_run_->defect().empty()) found.add(given_[1].contradiction(*bad_run_, asked_.command));
    return found;
  }

  Effect report_difference(Effect effect) {
    if (effect == Effect::kFailure) {
      report_ = failure_of(*bad_run_, bad_);
      report_.headline = report_.reason;
      report_.causes.clear();
      report_.runs = trials_.launches();
    } else {
      compare(*good_run_, *bad_run_);
      report_.headline = finding::EnvironmentsDiffer();
    }
    report_.facts.differs = true;
    conclude(report_);
    report_.warnings.add(contradictions());
    return effect;
  }

  Finding other_python() const {
    if (sides_.packages() == nullptr) return {};
    const std::vector<note::Python> started = good_run_->notes<note::Python>();
    for (const note::Python& each : started) {
      if (each.prefix != sides_.packages()->environment().prefix())
        return finding::CommandHasOwnPython{each.prefix.value_or("")};
    }
    return started.empty() ? Finding(finding::CommandHasOwnPython()) : Finding();
  }

  // An environment can hold more than its packages, such as a library's data.
  Finding difference_of_own_environments() {
    if (sides_.packages() == nullptr) return {};
    std::array mixtures = {good_, bad_};
    std::array<const Recording*, 2> runs{};
    for (const size_t i : {0, 1}) {
      mixtures[i].environment = sides_.packages()->selections().environments[i];
      runs[i] = &samples_.whole(mixtures[i], {"in the original environment", good_run_});
    }
    if (samples_.effect_of(*runs[0], *runs[1]) == Effect::kNone) return {};
    const size_t odd = samples_.effect_of(*good_run_, *runs[0]) == Effect::kNone ? 1 : 0;
    return finding::SideNotReproduced{given_[odd].label};
  }

  // The sides agree as they were rebuilt, which says little where that fell short.
  std::optional<Effect> report_agreement() {
    compare(*good_run_, *bad_run_);
    Findings doubts;
    doubts.add(other_python());
    if (!doubts.empty() && !given_[0].names_packages() && !given_[1].names_packages())
      wider_scope_ = Scope::kVariables;
    if (doubts.empty() && lacks_unloaded()) wider_scope_ = Scope::kAllPackages;
    doubts.add(doubt());
    doubts.add(contradictions());
    if (doubts.empty() && !wider_scope_) doubts.add(difference_of_own_environments());
    if (!doubts.empty()) stop(doubts.front());
    return doubts.empty() && !wider_scope_ ? try_without_profile() : std::nullopt;
  }

  // A setting of the profile can hide a change's effect in ways that no list foresees.
  std::optional<Effect> try_without_profile() {
    const Report under_profile = report_;
    if (given_[0].baseline || given_[1].baseline || !sides_.drop_profile_settings())
      return std::nullopt;
    samples_.forget();
    good_side_repeats_.reset();
    report_.verdict = Verdict::kError;  // until both sides have run again
    if (run_good_side() && good_side_repeats()) return compare_sides();
    report_ = under_profile;
    report_.notes.add(finding::OnlyUnderProfile());
    return std::nullopt;
  }

  experiment::Trials& trials_;
  const launch::RunRequest& asked_;
  const BisectRequest& request_;
  const Sides& given_;
  BisectSides sides_;
  Samples samples_;
  Mixture good_;
  Mixture bad_;
  const Recording* good_run_ = nullptr;
  const Recording* bad_run_ = nullptr;
  std::optional<bool> good_side_repeats_;
  std::optional<Scope> wider_scope_;
  Report report_;
};

}  // namespace

Report bisect(experiment::Trials& trials, const BisectRequest& request) {
  const Sides sides = {Side::read(request.good), Side::read(request.bad)};
  const launch::RunRequest asked = trials.request();
  trials.hand_on_no_files();
  std::optional<Scope> scope = have_other_packages(sides, asked.command.front())
                                   ? Scope::kLoadedPackages
                                   : Scope::kVariables;
  Report report;
  try {
    while (scope) {
      Bisection bisection(trials, asked, request, sides, *scope);
      report = bisection.run();
      scope = bisection.wider_scope();
    }
  } catch (const experiment::BudgetSpent&) {
    report = {};
    make_inconclusive(report, finding::BudgetEndedBeforeBothSides(), finding::NothingToBisect());
  }
  return report;
}

}  // namespace traindiff::commands
