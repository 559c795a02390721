#include "commands/bisect/culprit_search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/text.hpp"
#include "causes/evidence/conditions.hpp"
#include "causes/evidence/package_use.hpp"
#include "commands/bisect/package_cause.hpp"
#include "commands/bisect/variable_cause.hpp"
#include "experiment/known.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff::commands {
namespace {

using causes::Involvement;
using experiment::Choice;
using experiment::united;
using experiment::without;

constexpr int kMostFailingMixtures = 12;

// What the first runs say of each change. The unlikely ones get 0.
class Chances {
 public:
  Chances(const Inquiry& inquiry, const Recording& good_run) : sides_(inquiry.sides) {
    const std::optional<Divergence>& first = inquiry.report.first_divergence;
    for (const Recording* run : {&good_run, &inquiry.bad_run}) {
      uses_.add(*run, first && !first->at_exit ? first->step : std::nullopt);
      for (const auto& read : run->notes<note::Getenv>()) looked_up_.insert(read.name);
    }
    const causes::ConditionChanges changes(causes::conditions_of(good_run),
                                           causes::conditions_of(inquiry.bad_run));
    for (const Change& change : changes.software)
      seen_to_differ_.insert(causes::SoftwareFact(change.name).subject);
  }

  double of(size_t position) const {
    if (const SettingChange* change = sides_.variable_at(position))
      return launch::find_knob(change->variable) != nullptr || looked_up_.contains(change->variable)
                 ? 1
                 : 0;
    const PackageChange& change = *sides_.package_at(position);
    if (change.is_of_copy() && !seen_to_differ_.contains(change.name)) return 0;
    constexpr std::array kByInvolvement = {1.0, 0.5, 0.125, 0.0, 0.0};
    return kByInvolvement.at(static_cast<size_t>(
        change.name == PackageChange::kPython ? Involvement::kLoaded : uses_.of(change.name)));
  }

  bool was_loaded(const std::string& package) const {
    return uses_.of(package) != Involvement::kUnloaded;
  }

 private:
  const BisectSides& sides_;
  causes::PackageUses uses_;
  std::set<std::string> looked_up_;
  std::set<std::string> seen_to_differ_;
};

class CulpritSearch {
 public:
  CulpritSearch(Inquiry& inquiry, const Recording& good_run)
      : inquiry_(inquiry),
        good_run_(good_run),
        chances_(inquiry, good_run),
        everything_(inquiry.sides.everything()) {
    inquiry.base_run = &good_run;
    PackageChanges* packages = inquiry.sides.packages();
    if (packages == nullptr) return;
    std::set<std::string> loaded;
    for (const packages::Selection& side : packages->selections().sides) {
      for (const auto& [name, package] : side.packages) {
        if (chances_.was_loaded(name)) loaded.insert(name);
      }
    }
    packages->set_loaded(std::move(loaded));
    const size_t first = inquiry.sides.variables().all().size();
    for (const auto& [change, needed] : packages->ties())
      inquiry.ties.add(first + change, first + needed);
  }

  void run() {
    for (int failures = 0; failures < kMostFailingMixtures;) {
      try {
        if (!find_next() || (is_exhausted() && !move_base())) return;
      } catch (const MixtureFails& failure) {
        ++failures;
        if (!learn_from(failure.changes)) break;
      }
    }
    inquiry_.report.warnings.add(finding::TooManyMixturesFail());
  }

 private:
  Choice remaining() const {
    return without(without(everything_, inquiry_.base), inquiry_.ties.with_dependents(found_));
  }

  Effect effect_of(const Choice& changes, bool runs_to_the_end = false) {
    const size_t count = inquiry_.ties.with_needed(united(inquiry_.base, changes)).size();
    Samples::Launch launch =
        inquiry_.launch(fmt::format("with {} of {}", count, counted(everything_.size(), "change")));
    launch.stops_at_difference &= !runs_to_the_end;
    return inquiry_.samples.effect(inquiry_.mixture(changes), launch);
  }

  bool has_effect(const Choice& changes, bool runs_to_the_end = false) {
    const Effect effect = effect_of(changes, runs_to_the_end);
    make_sure_of_repetition();
    if (effect == Effect::kFailure && inquiry_.sought != Effect::kFailure)
      throw MixtureFails{changes};
    return effect == inquiry_.sought;
  }

  // The runs of a search mostly repeat one side or the other, which saves this launch.
  void make_sure_of_repetition() {
    if (!inquiry_.samples.has_seen_repetition() &&
        inquiry_.samples.effect_of_new_run(
            inquiry_.sides.mixture({}), {"the good side again", &good_run_, true}) != Effect::kNone)
      throw DoesNotRepeat{finding::GoodSideVaries()};
  }

  // The likeliest first. All the unlikely ones together count for less than any other.
  Culprits smallest_among(Choice changes, const std::function<bool(const Culprits&)>& holds) const {
    std::stable_sort(changes.begin(), changes.end(), [&](size_t left, size_t right) {
      return chances_.of(left) > chances_.of(right);
    });
    const std::vector<Choice> units = inquiry_.ties.units(changes);
    std::vector<double> chances;
    double least = 1;
    for (const Choice& unit : units) {
      double& chance = chances.emplace_back(0);
      for (const size_t member : unit) chance = std::max(chance, chances_.of(member));
      if (chance > 0) least = std::min(least, chance);
    }
    const auto unlikely = static_cast<double>(std::count(chances.begin(), chances.end(), 0));
    std::replace(chances.begin(), chances.end(), 0.0, least / 2 / std::max(1.0, unlikely));
    const auto units_at = [&](const Choice& places) {
      Culprits chosen;
      for (const size_t place : places) chosen.push_back(units[place]);
      return chosen;
    };
    Choice places(units.size());
    std::iota(places.begin(), places.end(), 0);
    return units_at(experiment::smallest_with_effect(
        places, chances, [&](const Choice& tried) { return holds(units_at(tried)); }));
  }

  // False once nothing more can, or need, be proved.
  bool find_next() {
    if (!found_.empty() && is_exhausted()) return true;
    LaunchTally& progress = inquiry_.samples.progress();
    const size_t candidates = remaining().size();
    progress.estimate("searching " + counted(candidates, "change"),
                      static_cast<int>(std::bit_width(candidates)) + 2,
                      experiment::kUsualProofRuns);
    progress.know(experiment::known_from(inquiry_.report));
    // A package's run by itself is compared with the bad side's, to the end.
    const auto shows_effect = [&](const Culprits& tried) {
      return has_effect(
          changes_of(tried),
          tried.size() == 1 && inquiry_.sides.package_at(tried.front().back()) != nullptr);
    };
    const Culprits culprits = smallest_among(remaining(), shows_effect);
    if (!shows_effect(culprits)) throw DoesNotRepeat{finding::RerunLeftItsResult()};
    const Choice changes = changes_of(culprits);
    const bool goes_on = inquiry_.sides.package_at(changes.back()) == nullptr
                             ? add_variable_cause(inquiry_, culprits)
                             : add_package_causes(inquiry_, culprits) == Coverage::kPart;
    found_ = united(found_, changes);
    progress.estimate("looking for further causes", 1);
    progress.know(experiment::known_from(inquiry_.report));
    return goes_on;
  }

  bool is_exhausted() { return remaining().empty() || !has_effect(remaining()); }

  // A change that needs a culprit can be tried only with it, and is judged by the run of that.
  bool move_base() {
    if (inquiry_.sought == Effect::kFailure || inquiry_.ties.with_dependents(found_) == found_)
      return false;
    Samples& samples = inquiry_.samples;
    const Choice base = inquiry_.ties.with_needed(united(inquiry_.base, found_));
    const Mixture mixture = inquiry_.mixture(base);
    const Recording& run = samples.whole(mixture, inquiry_.launch("all changes found so far"));
    if (!run.defect().empty()) throw MixtureFails{base};
    if (samples.effect_of(run, inquiry_.bad_run) != Effect::kOtherBits ||
        samples.effect_of_new_run(mixture, {"a rerun", &run, true}) != Effect::kNone)
      return false;
    inquiry_.base = base;
    inquiry_.base_run = &run;
    found_.clear();
    return !remaining().empty();
  }

  // A new folder and a new file name work only together, and so can two packages that do not say
  // so.
  bool learn_from(const Choice& failing) {
    const auto fails = [&](const Choice& changes) {
      return effect_of(changes) == Effect::kFailure;
    };
    const Culprits broken =
        smallest_among(without(inquiry_.ties.with_needed(failing), inquiry_.base),
                       [&](const Culprits& tried) { return fails(changes_of(tried)); });
    const Choice made = inquiry_.ties.with_needed(united(inquiry_.base, changes_of(broken)));
    if (made == everything_) return false;
    const Culprits needed = smallest_among(without(everything_, made), [&](const Culprits& added) {
      return !fails(united(made, changes_of(added)));
    });
    for (const size_t change : changes_of(needed)) inquiry_.ties.add(broken.back().front(), change);
    return true;
  }

  Inquiry& inquiry_;
  const Recording& good_run_;
  Chances chances_;
  Choice everything_;
  Choice found_;  // since the base last moved
};

}  // namespace

void find_causes(Inquiry& inquiry, const Recording& good_run) {
  CulpritSearch(inquiry, good_run).run();
}

}  // namespace traindiff::commands
