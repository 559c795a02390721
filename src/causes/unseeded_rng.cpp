// A global generator is drawn from before it is seeded. The subject is its framework.
#include <fmt/core.h>

#include <algorithm>

#include "causes/definition.hpp"
#include "causes/evidence/seeds.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/source_lines.hpp"
#include "causes/locators/statements.hpp"
#include "launch/settings/frameworks.hpp"

namespace traindiff::causes {
namespace {

// The seed that native programs are given is LibTorch's.
constexpr const char* kNativeGenerator = "torch";

Cause cause_for(const launch::Framework& framework, const std::string& evidence = "") {
  return worded(new_cause(CauseId::kUnseededRng, evidence, framework.name),
                framework.title + "'s global generator is used before it is seeded",
                framework.seed_fix + "  # before the first random number is drawn");
}

// The script's own seed does not reach a process that starts afresh.
void fit_to_workers(Cause& cause, const Recording& run) {
  const std::vector<note::Unseeded> draws = run.notes<note::Unseeded>();
  const auto is_own = [&](const note::Unseeded& draw) { return draw.generator == cause.subject; };
  const auto is_workers = [&](const note::Unseeded& draw) {
    return !is_own(draw) || draw.in_worker;
  };
  if (std::none_of(draws.begin(), draws.end(), is_own) ||
      !std::all_of(draws.begin(), draws.end(), is_workers))
    return;
  const launch::Framework& framework = *launch::find_framework(cause.subject);
  cause.summary = framework.title + "'s global generator is not seeded in a pool's workers";
  cause.fix =
      replaced(framework.seed_fix, {{"(0)", "(task_number)"}}) + "  # at the start of each task";
}

Tier tier_of(const note::Unseeded& draw, const launch::Framework& framework,
             const Evidence& evidence) {
  if (draw.step > evidence.step()) return Tier::kFaint;  // It may be a second cause.
  if (evidence.looks_like_rounding()) return Tier::kContradicted;
  if (evidence.starts_differently())
    return framework.makes_weights ? Tier::kFitting : Tier::kPossible;
  // Draws for the initial weights did no harm if those weights are equal.
  if (!draw.step) return Tier::kFaint;
  return draw.step == evidence.step() ? Tier::kFitting : Tier::kPossible;
}

std::string evidence_of(const note::Unseeded& draw, const Evidence& evidence) {
  const std::string when =
      !draw.step              ? fmt::format("the generator is used before {} seeds it",
                               draw.at ? draw.at.text() : "the script")
      : !evidence.has_steps() ? "the generator is used and never seeded"
      : *draw.step == 0
          ? "the generator is used without a seed before the first update"
          : fmt::format("the generator is first used in step {}, without a seed", *draw.step);
  return draw.step > evidence.step() ? when + ", after the runs have diverged"
                                     : evidence.with_symptom(when);
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  // Among equals, the frameworks' order counts: Python's generator often only names a run.
  std::vector<note::Unseeded> draws = evidence.a.notes<note::Unseeded>();
  std::stable_sort(draws.begin(), draws.end(), [](const auto& left, const auto& right) {
    return std::less<>()(launch::find_framework(left.generator),
                         launch::find_framework(right.generator));
  });
  for (note::Unseeded& draw : draws) {
    if (draw.passes && evidence.a.is_of_passes()) draw.step = draw.passes;
    const launch::Framework* framework = launch::find_framework(draw.generator);
    if (draw.pinned || framework == nullptr) continue;
    Suspect suspect{tier_of(draw, *framework, evidence),
                    cause_for(*framework, evidence_of(draw, evidence))};
    fit_to_workers(suspect.cause, evidence.a);
    if (suspect.tier == Tier::kFitting && evidence.starts_differently())
      place_at(suspect.cause, evidence.origin_of_first(), evidence.a);
    suspects.push_back(std::move(suspect));
  }
  // A native program shows no generator before its first step.
  if (evidence.a.has<note::Native>() && start_is_unexplained(evidence) &&
      !evidence.looks_like_stale_memory()) {
    suspects.push_back(
        {Tier::kFitting,
         worded(new_cause(
                    CauseId::kUnseededRng,
                    evidence.symptom() + ", with values that do not look like uninitialised memory",
                    kNativeGenerator),
                "the initial weights come from a generator that has no fixed seed",
                "seed it first, as with traindiff_seed(0), pin_libtorch() or Traindiff.seed!()")});
  }
}

RequestList trace(const Cause& cause, int64_t) {
  return RequestList().add(request::Draws{cause.subject});
}

// The last line that starts to draw in the step that differs.
void read_trace(Cause& cause, const Recording& traced, int64_t step) {
  for (const auto& draw : traced.notes<note::Source>()) {
    // A line is noted as it ends, and one call of `fit` or `generate` holds the draw and the step.
    const bool holds_step = traced.is_of_passes() && draw.step == step;
    if (holds_step || draw.step == std::max<int64_t>(step - 1, 0)) place_at(cause, draw.at, traced);
  }
}

void locate(Cause& cause, const NeededPin& needed) {
  fit_to_workers(cause, *needed.laboratory.series(0).reference);
  place_at_source(cause, needed, trace(cause, 0));
}

Cause replayed_cause(const note::Chance& line) {
  const launch::Framework* framework = launch::find_framework(line.detail);
  return framework != nullptr ? cause_for(*framework) : new_cause(CauseId::kUnseededRng);
}

RequestList watch_draws(const Cause& cause, int64_t step) {
  return RequestList()
      .add(request::Draws{cause.subject, /*only_notes=*/true})
      .add(request::Statements{step});
}

// No further run is needed if just one line has drawn by the time that the runs part, or if the
// values of one were seen to reach the training.
void locate_replayed(Cause& cause, const Replayed& replayed) {
  fit_to_workers(cause, replayed.evidence.a);
  std::vector<Site> lines;
  for (const Recording& run : replayed.traced) {
    for (const auto& draw : run.notes<note::Source>()) {
      if (draw.step <= replayed.evidence.step() &&
          std::count(lines.begin(), lines.end(), draw.at) == 0)
        lines.push_back(draw.at);
    }
  }
  if (lines.size() == 1) return confirm_at(cause, lines.front(), replayed.evidence.a);
  if (replayed.traced.size() == 2) place_at_origin(cause, replayed.traced[0], replayed.traced[1]);
  const auto is_origin = [&](const Site& line) { return is_at(cause, line); };
  if (cause.line_confirmed && std::any_of(lines.begin(), lines.end(), is_origin)) return;
  if (!lines.empty()) place_at(cause, lines.front(), replayed.evidence.a);
  SourceLines streams(replayed.needed, trace(cause, 0));
  if (const note::Source* line = streams.first_that_matters(streams.all(), true))
    streams.confirm(cause, *line);
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  std::vector<CausePin> found;
  for (const launch::Framework& framework : launch::all_frameworks()) {
    const bool is_native = runs.is_native() && framework.name == kNativeGenerator;
    const bool is_loaded =
        runs.has_python() && (!framework.has_adapter || runs.first.has_package(framework.module));
    if (!framework.has_generator() || !(is_native || is_loaded)) continue;
    const auto apply = [&framework, is_native](launch::Setup& setup, bool) {
      setup.requests.add(request::Seed{framework.name});
      if (is_native && !setup.seed) setup.seed = 0;
    };
    found.push_back({.pin = {framework.title + " seeded", experiment::Reach::kOneGenerator, apply},
                     .cause = cause_for(framework),
                     .locate = locate});
  }
  return found;
}

}  // namespace

Definition define_unseeded_rng() {
  return {.suspect = suspect,
          .trace = trace,
          .read_trace = read_trace,
          .pins = pins,
          .by_replay = ByReplay{note::Chance::Source::kGenerator, replayed_cause, watch_draws, 2,
                                locate_replayed}};
}

}  // namespace traindiff::causes
