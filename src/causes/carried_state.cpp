#include "causes/carried_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "causes/lost_state.hpp"
#include "compare/runs/resume_point.hpp"
#include "experiment/known.hpp"
#include "experiment/minimise.hpp"
#include "experiment/proof.hpp"

namespace traindiff::causes {
namespace {

using experiment::Choice;

// The pieces that one cause would name.
struct Loss {
  Cause cause;
  std::vector<int64_t> keys;
  note::Carriable::Kind kind{};

  bool is_plain_value() const { return kind == note::Carriable::Kind::kValue; }
};

class Carrier {
 public:
  Carrier(Report& report, experiment::Trials& trials, launch::RunRequest request,
          const Recording& straight, const Recording& resumed)
      : report_(report),
        trials_(trials),
        request_(std::move(request)),
        straight_(straight),
        resumed_(resumed) {
    request_.plan.reference = straight.folder();
    request_.plan.room = 0;
    request_.plan.store_final_values = false;
    request_.describes_files = false;
    if (const auto loop = resumed.first<note::Loop>()) loop_ = loop->at.number;
  }

  void prove() {
    trials_.progress().know(experiment::known_from(report_));
    trials_.progress().estimate("finding the lost state", 3, experiment::kUsualProofRuns);
    const int64_t before = parting_from(resumed_);
    const Recording with_all = run({.loop = loop_, .everything = true}, "all the missing state");
    for (const auto& piece : with_all.notes<note::Carriable>()) add(piece);
    Choice candidates(losses_.size());
    std::iota(candidates.begin(), candidates.end(), 0);
    goal_ = parting_from(with_all);
    // A counter may have been saved at another point of its step, and then does harm.
    if (goal_ <= before) {
      if (std::erase_if(candidates, [&](size_t i) { return losses_[i].is_plain_value(); }) == 0 ||
          candidates.empty())
        return;
      goal_ = parting_from(run_with(candidates));
    }
    if (goal_ <= before || candidates.empty()) return;
    if (goal_ != compare::kAtTheEnd) request_.plan.step_limit = goal_;
    request_.plan.stop_at_difference = true;
    std::stable_partition(candidates.begin(), candidates.end(),
                          [&](size_t i) { return !losses_[i].is_plain_value(); });
    report_with(experiment::smallest_with_effect(
        candidates, 1, [&](const Choice& choice) { return parting_with(choice) >= goal_; }));
  }

 private:
  void add(const note::Carriable& piece) {
    const Cause cause = cause_of_losing(piece, *report_.resumed_after, report_.causes, resumed_);
    auto loss = std::find_if(losses_.begin(), losses_.end(),
                             [&](const Loss& known) { return is_same_cause(known.cause, cause); });
    if (loss == losses_.end()) loss = losses_.insert(loss, {cause, {}, piece.kind});
    loss->keys.push_back(piece.key);
  }

  Recording run(const request::Carry& carry, const std::string& what) {
    launch::RunRequest request = request_;
    request.setup.requests.add(carry);
    request.label = "resuming with " + what;
    Recording made = trials_.run(request);
    if (!made.manifest().outcome.failed()) compare::align_resumes(made, straight_);
    return made;
  }

  Recording run_with(const Choice& choice) {
    request::Carry carry{.loop = loop_};
    std::vector<std::string> names;
    for (const size_t i : choice) {
      carry.keys.insert(carry.keys.end(), losses_[i].keys.begin(), losses_[i].keys.end());
      names.push_back(losses_[i].cause.subject);
    }
    return run(carry, names.empty() ? "nothing" : listed(names));
  }

  // By the training alone: a stop may leave other files than a straight run does.
  int64_t parting_from(const Recording& run) const {
    if (!run.defect().empty()) return 0;
    const compare::RecordingDivergence divergence = compare::find_divergence(straight_, run);
    const bool is_cut = run.manifest().outcome.stopped && run.steps() < straight_.steps();
    if (!divergence.first.empty()) {
      const compare::Mismatch& first = divergence.first.front();
      if (first.either().moment.phase != Phase::kFinal) return first.first_step.value_or(0);
      if (!is_cut) return run.steps() + 1;
    }
    return divergence.lengths && !is_cut ? divergence.lengths->first_unshared()
                                         : compare::kAtTheEnd;
  }

  int64_t parting_with(const Choice& choice) { return parting_from(run_with(choice)); }

  // The runs of a proof end at the step where the loss shows.
  void prove_one(Cause& cause, const Choice& needed, size_t lost, experiment::Prover& prover) {
    Choice others = needed;
    std::erase(others, lost);
    const int64_t shows = others.empty() ? parting_from(resumed_) : parting_with(others);
    const std::optional<int64_t> limit = request_.plan.step_limit;
    if (shows <= straight_.steps()) request_.plan.step_limit = shows;
    const experiment::Proof proof = prover.prove(
        [&](bool is_lost) {
          const Recording made = run_with(is_lost ? others : needed);
          if (!made.defect().empty()) return experiment::RunOutcome::kUnclear;
          return parting_from(made) <= shows ? experiment::RunOutcome::kOdd
                                             : experiment::RunOutcome::kUsual;
        },
        {1, 1});
    request_.plan.step_limit = limit;
    cause.proved = proof.holds;
    cause.evidence = fmt::format(
        "{}{}with this state restored, {} of {} resumed runs differ at step {}; without it, {} of "
        "{}",
        cause.evidence, cause.evidence.empty() ? "" : "; ", proof.without.odd, proof.without.runs,
        shows, proof.with.odd, proof.with.runs);
  }

  void report_with(const Choice& needed) {
    std::vector<Cause> causes;
    for (const size_t i : needed) causes.push_back(losses_[i].cause);
    // Other guesses stand only if the runs still part with all that.
    for (const Cause& guess : report_.causes) {
      const auto is_same = [&](const Cause& cause) { return is_same_cause(cause, guess); };
      if (goal_ != compare::kAtTheEnd && std::none_of(causes.begin(), causes.end(), is_same))
        causes.push_back(guess);
    }
    report_.causes = std::move(causes);
    experiment::Prover prover;
    prover.report_to(trials_.progress());
    for (size_t i = 0; i < needed.size(); ++i)
      prove_one(report_.causes[i], needed, needed[i], prover);
  }

  Report& report_;
  experiment::Trials& trials_;
  launch::RunRequest request_;
  const Recording& straight_;
  const Recording& resumed_;
  int64_t loop_ = 0;
  int64_t goal_ = 0;  // the step up to which all that can be carried keeps the runs together
  std::vector<Loss> losses_;
};

}  // namespace

void prove_lost_state(Report& report, experiment::Trials& trials, const launch::RunRequest& request,
                      const Recording& straight, const Recording& resumed) {
  if (!report.resumed_after || !resumed.has<note::Python>() || resumed.rank_count() > 1) return;
  try {
    Carrier(report, trials, request, straight, resumed).prove();
  } catch (const experiment::BudgetSpent&) {
    report.warnings.add(finding::BudgetRanOut());
  }
}

}  // namespace traindiff::causes
