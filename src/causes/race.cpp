// Threads, workers or pools deliver in a varying order.
#include <fmt/core.h>

#include <algorithm>

#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/statements.hpp"

namespace traindiff::causes {
namespace {

using What = note::Concurrency::What;

Cause cause_for(What what) {
  if (what == What::kLibraryThreads)
    return worded(new_cause(CauseId::kRace, "", "library"),
                  "a library's threads run in a varying order",
                  "give the library one worker, with an argument such as workers=1");
  if (what == What::kProcess)
    return worded(
        new_cause(CauseId::kRace, "", "processes"),
        "processes update shared state in a varying order",
        "train in one process, or gather the workers' results and apply them in a fixed order");
  if (what != What::kTasks) return new_cause(CauseId::kRace);
  return worded(new_cause(CauseId::kRace), "async tasks resume in a varying order",
                "give each task its own generator before its first await, and combine results in a "
                "fixed order");
}

Tier tier_of(What what, const Evidence& evidence) {
  if (what == What::kProcess) return Tier::kContradicted;
  if (what != What::kUnorderedResults)
    return evidence.starts_differently() ? Tier::kFaint : Tier::kPossible;
  if (evidence.starts_differently()) return Tier::kPossible;
  return evidence.same_batches_in_another_order() ? Tier::kObserved : Tier::kFitting;
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  for (const auto& start : evidence.a.notes<note::Concurrency>()) {
    const bool is_unordered = start.what == What::kUnorderedResults;
    const bool is_reordered = evidence.same_batches_in_another_order();
    Cause cause = cause_for(start.what);
    cause.evidence = fmt::format(
        "this line {} {}; {}", is_unordered ? "asks for" : "starts", spelling(start.what),
        is_reordered ? "both runs had the same batches, in a different order" : evidence.symptom());
    if (is_unordered && evidence.a.has<note::Loader>() &&
        evidence.differing(Kind::kBatch, "loader") != nullptr) {
      cause.fix = is_reordered ? "DataLoader(..., in_order=True)"
                               : "DataLoader(..., in_order=True)  # likewise, take a pool's "
                                 "results in the order of submission";
    }
    suspects.push_back({tier_of(start.what, evidence), placed(cause, start.at, evidence.a)});
  }
}

std::vector<note::Concurrency> starts_of(const Recording& run, What what) {
  std::vector<note::Concurrency> starts = run.notes<note::Concurrency>();
  std::erase_if(starts, [&](const auto& start) { return start.what != what; });
  return starts;
}

// Where every step agrees, a file that another thread wrote may hold what was changing meanwhile.
bool place_at_background_write(Cause& cause, const Recording& a, const Recording& b) {
  const compare::RecordingComparison comparison = compare::compare_recordings(a, b);
  if (comparison.divergence.differs()) return false;
  for (const auto& write : a.notes<note::Write>()) {
    const auto is_written = [&](const TensorRow& row) {
      return !row.file.empty() && write.path.ends_with(row.file);
    };
    const std::vector<TensorRow>& rows = comparison.report.differing;
    if (!write.in_background || std::none_of(rows.begin(), rows.end(), is_written)) continue;
    place_at(cause, write.at, a);
    cause.summary = "a background thread saves values while training is still changing them";
    cause.fix = "hand the thread a copy, such as copy.deepcopy(model.state_dict())";
    return true;
  }
  return false;
}

void locate(Cause& cause, const NeededPin& needed) {
  if (needed.guess != nullptr) cause = worded(cause, needed.guess->summary, needed.guess->fix);
  const experiment::ProcessLaboratory::Series& plain = needed.laboratory.series(0);
  for (const What what : {What::kUnorderedResults, What::kTasks}) {
    const std::vector<note::Concurrency> starts = starts_of(*plain.reference, what);
    if (!starts.empty() && starts.front().at == starts.back().at)
      return place_at(cause, starts.front().at, *plain.reference);
  }
  if (!place_at_background_write(cause, *plain.reference, *plain.differing))
    locate_by_chance(cause, needed.released(), needed.laboratory);
}

// Shared memory changes under every statement, so the line is the one that starts the workers.
CausePin pin_on_workers(const FirstRuns& runs, What what, experiment::Pin pin, const Cause& cause) {
  const std::vector<note::Concurrency> starts = starts_of(runs.first, what);
  const bool is_one_line = !starts.empty() && starts.front().at == starts.back().at;
  const auto locate_start = [=](Cause& found, const NeededPin& needed) {
    if (!is_one_line) return locate_by_chance(found, needed.released(), needed.laboratory);
    place_at(found, starts.front().at, *needed.laboratory.series(0).reference);
  };
  if (starts.empty()) pin.reach = experiment::Reach::kUnused;
  return {.pin = std::move(pin),
          .cause = cause,
          .locate = locate_start,
          .timing = Timing::kCostUnlessFaster};
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_python()) return {};
  constexpr experiment::Reach kReach = experiment::Reach::kScheduling;
  // Threads that take turns may do all their work before the first step, which saves nothing.
  std::vector<CausePin> found = {
      {.pin = {"workers' results in order", kReach, asking_for(request::Ordered())},
       .cause = new_cause(CauseId::kRace),
       .locate = locate,
       .timing = Timing::kCostUnlessFaster}};
  if (!runs.first.has<note::Worker>() && !runs.first.has<note::Concurrency>()) return found;
  found.push_back(pin_on_workers(
      runs, What::kLibraryThreads,
      {"library threads running one at a time", kReach, asking_for(request::LibraryTurns())},
      cause_for(What::kLibraryThreads)));
  if (!starts_of(runs.first, What::kProcess).empty())
    found.push_back(pin_on_workers(
        runs, What::kProcess,
        {"processes running one at a time", kReach, asking_for(request::ProcessTurns())},
        cause_for(What::kProcess)));
  return found;
}

Cause replayed_cause(const note::Chance& line) {
  Cause cause = new_cause(CauseId::kRace);
  cause.summary = "results are used in the order in which workers finish them";
  cause.fix = line.detail == "DataLoader" ? "DataLoader(..., in_order=True)"
              : line.detail == "imap_unordered"
                  ? "pool.imap(...)  # instead of imap_unordered"
                  : "for future in futures:  # in the order of submission";
  return cause;
}

}  // namespace

Definition define_race() {
  return {.summary = "threads or workers run in a varying order",
          .fix = "take results in the order of submission, and give each thread its own generator",
          .suspect = suspect,
          .pins = pins,
          .can_outlast_its_pins = true,
          .by_replay = ByReplay{note::Chance::Source::kResults, replayed_cause}};
}

}  // namespace traindiff::causes
