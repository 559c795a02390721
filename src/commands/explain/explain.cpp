#include "commands/explain/explain.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "causes/causes.hpp"
#include "causes/diagnosis.hpp"
#include "causes/evidence/evidence.hpp"
#include "causes/locators/locate.hpp"
#include "commands/explain/other_date.hpp"
#include "render/phrases.hpp"

namespace traindiff {
namespace {

std::string counts_phrase(const RerunCounts& counts) {
  return fmt::format("{} of {} reruns differ", counts.differing(), counts.reruns());
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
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

// The threads and processes that Python code started, or the Pythons that a shell did.
size_t workers_of(const Recording& run) {
  return run.notes("worker").size() + std::max<size_t>(run.notes("python").size(), 1) - 1;
}

class Explainer {
 public:
  explicit Explainer(Trials& trials)
      : trials_(trials), laboratory_(trials), search_(laboratory_, prover_) {}

  Report explain(int reruns) && {
    try {
      search_.try_pins(0, reruns);
    } catch (const BudgetSpent&) {
      budget_spent_ = true;
    }
    try {
      if (judge_as_it_is()) {
        find_causes();
      } else if (report_.verdict == Verdict::kIdentical) {
        try_another_date(report_, laboratory_, prover_);
      }
    } catch (const BudgetSpent&) {
      budget_spent_ = true;
    }
    finish();
    return std::move(report_);
  }

 private:
  RerunCounts as_it_is() const { return search_.history().front().second; }

  // True if the runs differ, so that there is something to explain.
  bool judge_as_it_is() {
    const ProcessLaboratory::Series& runs = laboratory_.series(0);
    if (runs.latest && runs.latest->manifest().outcome.failed()) {
      report_ = failure_report(*runs.latest, fmt::format("run {}", trials_.launches()),
                               trials_.request().secrets());
      return false;
    }
    if (as_it_is().reruns() == 0 && !as_it_is().failed) {
      make_inconclusive(
          report_, "--budget ran out before two runs had ended; give more time, or use --steps");
      return false;
    }
    RecordingComparison comparison = compare_recordings(*runs.reference, *runs.latest);
    add_findings(comparison, *runs.reference, *runs.latest);
    comparison_ = comparison;
    report_ = std::move(comparison.report);
    return report_.verdict == Verdict::kDifferent && !comparison_->runs_agree;
  }

  void find_causes() {
    const ProcessLaboratory::Series& runs = laboratory_.series(0);
    laboratory_.begin_experiments(*runs.reference, *runs.differing);
    const std::vector<PinSet> ladder =
        laboratory_.interventions().ladder(report_.causes, laboratory_.has_leftovers());
    const SearchResult result = search_.find_causes(ladder);
    budget_spent_ = result.budget_spent;
    if (result.unusable != 0) {
      report_.warnings.push_back("these could not be tested, because the command then fails: " +
                                 label_of(result.unusable));
    }
    if (result.sufficient) {
      add_causes(result);
    } else if (!budget_spent_ && !ladder.empty()) {
      add_remaining_origin(ladder.back() & ~result.unusable);
    }
    size_divergence();
  }

  Cause cause_for(const Member& member, const SearchResult& result) {
    const Pin pin = pins_in(member.pin).front();
    const PinFacts& facts = facts_of(pin);
    Cause cause =
        make_cause(facts.cause,
                   fmt::format("pinned ({}): {}; released: {}", facts.label,
                               counts_phrase(result.pinned), counts_phrase(member.released)),
                   facts.source);
    cause.proved = member.proof.holds;
    if (pin == Pin::kFixedSeeds) {
      cause.summary = kVaryingSeed;
      cause.fix = "seed = 0  # a constant, in place of whatever this seed is made from";
    }
    // The evidence's guess at the line stands until an experiment finds a better one.
    for (const Cause& likely : comparison_->report.causes) {
      if (likely.summary != cause.summary) continue;
      std::tie(cause.file, cause.line, cause.source) =
          std::tie(likely.file, likely.line, likely.source);
      if (pin == Pin::kOrdered) cause.fix = likely.fix;
    }
    if (pin == Pin::kOneThread)
      cause.fix =
          "OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1  # before the command";
    if (pin == Pin::kAllocator) {
      cause.summary = "what the allocator holds changes the choice of kernels";
      cause.variables = {"PYTORCH_NO_CUDA_MEMORY_CACHING", "XLA_PYTHON_CLIENT_ALLOCATOR"};
      cause.fix =
          "PYTORCH_NO_CUDA_MEMORY_CACHING=1 XLA_PYTHON_CLIENT_ALLOCATOR=platform  # before the "
          "command";
    }
    // A fill slows every allocation, which its fix does not.
    if (pin != Pin::kFill) {
      measure_cost(cause, laboratory_.series(*result.sufficient).step_seconds,
                   laboratory_.series(*result.sufficient & ~member.pin).step_seconds);
    }
    // Threads that take turns may do all their work before the first step, which saves nothing.
    if (pin == Pin::kOrdered && cause.fix_cost < 0.0 && !cause.fix_cost_is_noise)
      cause.fix_cost.reset();
    return cause;
  }

  void add_causes(const SearchResult& result) {
    // Until the set has been narrowed, most of its members are innocent.
    std::vector<Member> members = result.members;
    std::erase_if(members, [](const Member& member) { return member.released.differing() == 0; });
    if (members.size() < result.members.size()) {
      report_.notes.push_back(
          fmt::format("{}, with: {}", counts_phrase(result.pinned), label_of(*result.sufficient)));
    }
    // A clock or a pid that is held still makes runs share a folder that is named after it.
    if ((*result.sufficient & (bit(Pin::kClock) | bit(Pin::kPid))) != 0 &&
        !laboratory_.uses_leftovers())
      std::erase_if(members, [](const Member& member) { return member.pin == bit(Pin::kFiles); });
    if (members.empty()) return;
    std::stable_partition(members.begin(), members.end(),
                          [](const Member& member) { return member.proof.holds; });
    report_.causes.clear();
    for (const Member& member : members) {
      Cause& cause = report_.causes.emplace_back(cause_for(member, result));
      if (member.pin == bit(Pin::kFill)) cause.proved = false;  // until the patterns are compared
    }
    report_.notes.push_back(fmt::format(
        "with the pins, a cause that shows in fewer than {:.0f}% of reruns cannot be ruled out",
        100 * rate_not_ruled_out(result.pinned.reruns())));
    for (size_t i = 0; i < members.size(); ++i) {
      if (members[i].pin == bit(Pin::kFill) && members[i].proof.holds)
        compare_patterns(report_.causes[i], members[i].proof, *result.sufficient);
    }
    for (size_t i = 0; i < members.size(); ++i) {
      const bool is_confounded = members[i].pin == bit(Pin::kOneThread) &&
                                 blame_workers(report_.causes[i], *result.sufficient);
      if (!is_confounded)
        locate(report_.causes[i], pins_in(members[i].pin).front(), *result.sufficient, laboratory_);
    }
  }

  // A script may size its own pool by the number of threads, and one worker races with nobody.
  bool blame_workers(Cause& cause, PinSet pins) {
    const Recording& released = *laboratory_.series(pins & ~bit(Pin::kOneThread)).reference;
    const size_t usual = workers_of(released);
    const size_t pinned = workers_of(*laboratory_.series(pins).reference);
    if (pinned >= usual) return false;
    cause =
        make_cause("race", fmt::format("{}; but with one thread the script also starts {} in place "
                                       "of {}, so that proves nothing about a kernel",
                                       cause.evidence, counted(pinned, "worker"), usual));
    for (const Note* start : released.notes("concurrency")) place_at(cause, *start, released);
    return true;
  }

  // One pattern that repeats may only have steadied something else. A second must repeat too, and
  // give another result.
  void compare_patterns(Cause& cause, const Proof& proof, PinSet pins) {
    ProcessLaboratory::Special other{
        .pins = pins, .varied = bit(Pin::kFill), .label = "a second fill pattern"};
    const Recording first = laboratory_.run(other);
    other.reference = &first;
    const bool repeats = laboratory_.departure(first, laboratory_.run(other)) == 0U;
    const bool differs = laboratory_.departure(*laboratory_.series(pins).reference, first) > 0U;
    cause.proved = proof.holds && repeats && differs;
    cause.evidence += !repeats  ? "; but a second pattern does not repeat"
                      : differs ? "; a second pattern repeats too, with another result"
                                : "; but a second pattern gives the same result";
  }

  void add_remaining_origin(PinSet pins) {
    report_.notes.emplace_back("no intervention made the reruns agree, so nothing is proved");
    const ProcessLaboratory::Series& runs = laboratory_.series(pins);
    if (!runs.differing) return;
    // The evidence of these runs is free of whatever the pins did remove.
    const RecordingComparison remaining = compare_recordings(*runs.reference, *runs.differing);
    std::vector<Cause> causes =
        likely_causes(Evidence(*runs.reference, *runs.differing, remaining));
    std::erase_if(causes, [](const Cause& cause) { return !can_outlast_its_pin(cause.id); });
    if (causes.empty()) {
      causes.push_back(make_cause("environment", "it differs with every known source pinned"));
      causes.back().summary = "something from outside the script changes between runs";
      causes.back().fix =
          "see what this line reads: a file, a service, a device or a native library";
    }
    report_.causes = std::move(causes);
    if (report_.causes.front().id != "leftover-file")
      locate_remaining(report_.causes.front(), pins, laboratory_);
  }

  static bool can_outlast_its_pin(const std::string& id) {
    return id == "race" || id == "leftover-file" || id == "os-entropy" || id == "parallel-kernel" ||
           id == "algorithm-choice";
  }

  void size_divergence() {
    const Divergence& first = *comparison_->report.first_divergence;
    if (comparison_->divergence.first.empty() || first.at_exit || first.tensor.deviation) return;
    const Recording& later = *laboratory_.series(0).differing;
    size_first_divergence(
        *comparison_, later,
        laboratory_.run({.reference = &later, .step_limit = first.step, .label = "replay"}));
    report_.first_divergence = comparison_->report.first_divergence;
  }

  void finish() {
    const RerunCounts plain = as_it_is();
    report_.runs = plain.reruns() + 1;
    report_.launches = trials_.launches();
    if (report_.verdict == Verdict::kDifferent) {
      if (!comparison_->runs_agree) report_.headline = counts_phrase(plain) + " from the first";
      add_drift_cause(*comparison_, report_.causes);
    } else if (report_.verdict == Verdict::kIdentical) {
      report_.headline = agreement_phrase(report_);
      report_.notes.push_back(
          fmt::format("{}; a cause that shows in fewer than {:.0f}% of reruns cannot be ruled out "
                      "(95% confidence; --runs)",
                      counts_phrase(plain), 100 * rate_not_ruled_out(plain.reruns())));
    }
    if (laboratory_.series(0).is_put_off) {
      report_.notes.emplace_back(
          "the command fails or has nothing to do if it finds the files of an earlier run, so each "
          "run started without them");
    }
    if (budget_spent_ && plain.reruns() > 0) {
      report_.warnings.emplace_back("--budget ran out; this is what was known by then");
    }
    std::vector<Experiment> searched;
    for (const auto& [pins, counts] : search_.history()) {
      if (counts.reruns() == 0 && !counts.failed) continue;
      searched.push_back(
          {label_of(pins), counts.reruns() + 1, counts.failed ? "fails" : counts_phrase(counts)});
    }
    report_.experiments.insert(report_.experiments.begin(), searched.begin(), searched.end());
  }

  Trials& trials_;
  ProcessLaboratory laboratory_;
  Prover prover_;
  Search search_;
  std::optional<RecordingComparison> comparison_;
  Report report_;
  bool budget_spent_ = false;
};

}  // namespace

Report explain(Trials& trials, int reruns) { return Explainer(trials).explain(reruns); }

}  // namespace traindiff
