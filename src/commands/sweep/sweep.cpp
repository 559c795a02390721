#include "commands/sweep/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "causes/diagnosis.hpp"
#include "causes/evidence/needs.hpp"
#include "causes/first_layer.hpp"
#include "commands/sweep/batches.hpp"
#include "compare/runs/departure.hpp"
#include "experiment/proof.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff::commands {
namespace {

// For the estimate of launches, until the first run has shown which settings apply.
constexpr int kUsualVariations = 10;

bool suits_this_cpu(const std::string& value, const Recording& run) {
  const auto features = run.manifest().machine.find("cpu features");
  return !value.starts_with("avx") || (features != run.manifest().machine.end() &&
                                       features->second.find(value) != std::string::npos);
}

causes::Variation vary_knob(const launch::Knob& knob, const std::string& value,
                            launch::Setup setup) {
  const Settings before = setup.environment();
  const bool adds_flag = knob.flags && before.contains(knob.name);
  setup.set(knob.name, adds_flag ? before.at(knob.name) + " " + value : value);
  for (const launch::Knob& other : launch::all_knobs()) {
    const bool would_mask =
        std::count(other.yields_to.begin(), other.yields_to.end(), knob.name) > 0;
    if (would_mask && before.contains(other.name)) setup.set(other.name, value);
  }

  if (knob.name == "MALLOC_PERTURB_" && !before.contains("GLIBC_TUNABLES")) {
    setup.set("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");  // Cached blocks are not filled.
  }
  Cause cause = causes::new_cause(knob.cause, "", knob.name);
  cause.variables = {knob.name};
  return {knob.name + "=" + value, std::move(setup), std::move(cause)};
}

std::vector<causes::Variation> variations_of(const launch::Setup& base, const Recording& run) {
  std::vector<causes::Variation> variations;
  Settings current = base.environment();
  current.insert(base.switches.begin(), base.switches.end());
  for (const launch::Knob& knob : launch::all_knobs()) {
    if (!causes::uses(run, knob.needs)) continue;
    for (const auto& [value, needs] : knob.sweep) {
      if (current[knob.name] != value && suits_this_cpu(value, run) && causes::uses(run, needs))
        variations.push_back(vary_knob(knob, value, base));
    }
  }
  for (const CauseId id : causes::all_causes()) {
    if (causes::definition_of(id).variations == nullptr) continue;
    for (causes::Variation& each : causes::definition_of(id).variations(base, run))
      variations.push_back(std::move(each));
  }
  return variations;
}

class Sweep {
 public:
  explicit Sweep(experiment::Trials& trials) : trials_(trials), base_(trials.request().setup) {
    prover_.report_to(trials.progress());
    // The NaN fill would hide what MALLOC_PERTURB_ is there to show.
    if (base_.switches.contains("torch.fill_uninitialized"))
      base_.set("torch.fill_uninitialized", "off");
  }

  Report run() && {
    try {
      if (base_repeats()) try_all();
    } catch (const experiment::BudgetSpent&) {
      if (report_.causes.empty()) stop(finding::BudgetEndedBeforeAllSettings());
      report_.warnings.add(finding::BudgetRanOut());
    }
    report_.runs = report_.launches = trials_.launches();
    return std::move(report_);
  }

 private:
  Recording launch(const launch::Setup& setup, const std::string& label, bool to_the_end) {
    launch::RunRequest request = trials_.request();
    request.setup = setup;
    request.label = label;
    if (reference_) request.plan.reference = reference_->folder();
    request.plan.stop_at_difference = !to_the_end;
    request.plan.store_final_values = to_the_end;
    return trials_.run(request);
  }

  void stop(const Finding& reason) { make_inconclusive(report_, reason); }

  void stop_as_unrepeatable() {
    stop(finding::CommandVaries());
    report_.next = finding::Quoted{launch::command_line_for("explain", trials_.request())};
  }

  bool base_repeats() {
    trials_.progress().estimate("checking that reruns agree", 2 + kUsualVariations);
    reference_ = launch(base_, "unchanged", true);
    if (reference_->manifest().outcome.failed()) {
      report_ = causes::failure_report(*reference_, "run 1", trials_.request().secrets());
      return false;
    }
    trials_.wait_for_next_second();
    const Recording again = launch(base_, "unchanged", true);
    compare::RecordingComparison comparison = compare::compare_recordings(*reference_, again);
    causes::add_findings(comparison, *reference_, again);
    report_ = std::move(comparison.report);
    report_.leaned_on.clear();
    if (report_.verdict == Verdict::kDifferent) stop_as_unrepeatable();
    return report_.verdict == Verdict::kIdentical;
  }

  void show_progress(const char* phase, int launches) {
    std::vector<std::string> found;
    for (const Cause& cause : report_.causes) found.push_back(cause.summary);
    trials_.progress().estimate(phase, launches);
    trials_.progress().know(found.empty() ? "no setting changes the result" : listed(found, 2));
  }

  void try_all() {
    report_.experiments_are_result = true;
    const std::vector<causes::Variation> variations = variations_of(base_, *reference_);
    int left = static_cast<int>(variations.size());
    show_progress("varying the batch", 1 + left);
    if (reference_->is_of_passes()) sweep_batches(report_, trials_, base_, prover_);
    for (const causes::Variation& variation : variations) {
      show_progress("trying each setting", left--);
      if (try_one(variation)) continue;
      report_.causes.clear();
      return stop_as_unrepeatable();
    }
    report_.skipped.add_names<finding::UntestedSettings>(untested_);
    if (!report_.causes.empty()) return;
    if (!untested_.empty()) return stop(finding::NotAllSettingsTried());
    report_.headline = finding::NoSettingMatters{variations.size(), report_.profile};
  }

  experiment::RunOutcome run_again(const launch::Setup& setup, const std::string& label) {
    const Recording run = launch(setup, label, false);
    const Outcome& outcome = run.manifest().outcome;
    if (outcome.failed() && !outcome.timed_out) return experiment::RunOutcome::kOdd;
    const std::optional<uint64_t> departure =
        compare::departure_of(*reference_, run, compare::Doubtful::kNoVerdict);
    return !departure        ? experiment::RunOutcome::kUnclear
           : *departure == 0 ? experiment::RunOutcome::kUsual
                             : experiment::RunOutcome::kOdd;
  }

  // False if the command turns out not to repeat as it is.
  bool try_one(const causes::Variation& variation) {
    const Recording run = launch(variation.setup, variation.label, true);
    const Outcome& outcome = run.manifest().outcome;
    const bool fails = outcome.failed() && !outcome.timed_out;
    const Report compared =
        outcome.failed() ? Report() : compare::compare_recordings(*reference_, run).report;
    Experiment& row = report_.experiments.emplace_back(Experiment{variation.label, 1});
    if (compared.verdict == Verdict::kIdentical) return true;
    if (!fails && compared.verdict != Verdict::kDifferent) {
      row.outcome =
          outcome.timed_out ? Experiment::Outcome::kTimesOut : Experiment::Outcome::kInconclusive;
      untested_.push_back(variation.label);
      return true;
    }
    row.outcome = fails ? Experiment::Outcome::kFails : Experiment::Outcome::kDiffers;
    row.max_abs = compared.max_abs;
    row.max_abs_is_bound = compared.max_abs_is_bound;
    if (compared.first_divergence) row.first_step = compared.first_divergence->step;
    const auto same_dependence = [&](const Cause& cause) {
      return causes::is_same_cause(cause, variation.cause);
    };
    if (std::any_of(report_.causes.begin(), report_.causes.end(), same_dependence)) return true;

    if (report_.causes.empty()) {
      report_.first_divergence = compared.first_divergence;
      report_.max_abs = compared.max_abs;
      report_.max_abs_is_bound = compared.max_abs_is_bound;
      causes::find_first_layer(report_, trials_, base_, variation.setup);
    }
    report_.facts.differs = true;
    conclude(report_);
    Cause& cause = report_.causes.emplace_back(variation.cause);
    cause.evidence = variation.label + ": 1 of 1 runs differ";
    if (cause.id == CauseId::kEnvironment) {
      cause.summary = fmt::format("{} {}", cause.subject,
                                  fails ? "can make the command fail" : "changes the result");
      cause.fix = fmt::format("give {} the same value wherever runs must agree", cause.subject);
    }
    // A leak between rows is graver than any setting.
    if (report_.headline.as<finding::RowsDependOnBatch>() == nullptr)
      report_.headline = finding::SettingsMatter{report_.causes.size()};
    trials_.progress().know("a run with " + variation.label + (fails ? " fails" : " differs"));
    const experiment::Proof proof = prover_.prove(
        [&](bool is_varied) {
          return is_varied ? run_again(variation.setup, variation.label)
                           : run_again(base_, "unchanged");
        },
        {1, 1});
    row.runs += proof.with.runs;
    cause.proved = proof.holds;
    cause.evidence = fmt::format("with {}: {} of {} runs {}; unchanged: {} of {}", variation.label,
                                 proof.with.odd + 1, row.runs, fails ? "fail" : "differ",
                                 proof.without.odd, proof.without.runs);
    // A difference that never comes back was chance too.
    return proof.without.odd == 0 && (proof.with.odd > 0 || proof.with.runs == 0);
  }

  experiment::Trials& trials_;
  experiment::Prover prover_;
  launch::Setup base_;
  std::optional<Recording> reference_;
  std::vector<std::string> untested_;
  Report report_;
};

}  // namespace

Report sweep(experiment::Trials& trials) { return Sweep(trials).run(); }

}  // namespace traindiff::commands
