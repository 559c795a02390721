#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "causes/evidence/conditions.hpp"
#include "causes/evidence/evidence.hpp"
#include "experiment/process_laboratory.hpp"

namespace traindiff::causes {

// How well the evidence points at a cause. It only ranks guesses.
enum class Tier : uint8_t {
  kObserved,      // the runs were seen to differ in this very thing
  kFitting,       // it is there, and would make them part where and how they do
  kPossible,      // it is there, and could
  kFaint,         // it is there, but seldom matters
  kContradicted,  // they part in another way than it would make them
};

struct Suspect {
  Tier tier;
  Cause cause;
};
using Suspects = std::vector<Suspect>;

// Two runs, or a run and a baseline, that were given other things.
struct ChangedConditions {
  const ConditionChanges& changes;
  std::string symptom;  // these two as in Evidence
  bool looks_like_rounding = false;
};

// The first two runs of a command, which show what can be pinned.
struct FirstRuns {
  const Recording& first;
  const Recording& second;
  bool has_leftovers = false;
  bool start_cold = false;  // as all experiments will, with empty caches of kernels

  bool has_python() const { return first.has<note::Python>(); }
  bool is_native() const { return first.has<note::Native>(); }
  bool on_gpu() const { return first.has<note::Device>(); }
};

// One of the pins that the search could not do without.
struct NeededPin {
  experiment::ProcessLaboratory& laboratory;
  experiment::PinSet sufficient = 0;  // all of those
  experiment::PinSet pin = 0;
  bool is_proved = false;        // so far
  const Cause* guess = nullptr;  // what the evidence had said of the same cause

  experiment::PinSet released() const { return sufficient & ~pin; }
};

// What the step times with and without a pin say about its fix.
enum class Timing : uint8_t { kCost, kCostUnlessFaster, kNothing };

// The experiment for a cause.
struct CausePin {
  experiment::Pin pin;
  Cause cause;  // to report if the pin is needed
  std::function<void(Cause&, const NeededPin&)> locate;
  // Rules out that the pin only steadies another cause. Until it gives true, nothing is proved.
  std::function<bool(Cause&, const NeededPin&)> confirm;
  Timing timing = Timing::kCost;
  bool repeats_names = false;  // of the folders that a run makes, so that runs share them
};

// A cause that has been proved by replay.
struct Replayed {
  const Evidence& evidence;
  const std::vector<note::Chance>& lines;  // none of which could be spared
  const std::vector<Recording>& traced;    // replays with `ByReplay::trace`, of unlike runs
  const NeededPin& needed;                 // what a search by pins would have found
  // A run in which all the other causes have the values of the first run.
  const experiment::ProcessLaboratory::Special& others_held;
};

// The experiment for a cause whose values are on the tapes.
struct ByReplay {
  note::Chance::Source source;
  Cause (*cause)(const note::Chance&) = nullptr;  // if it depends on the line
  // What to ask for in so many of the proof's runs, to find the line at no further launch.
  RequestList (*trace)(const Cause&, int64_t step) = nullptr;
  size_t traced_runs = 0;
  void (*locate)(Cause&, const Replayed&) = nullptr;  // unless it is the first of the lines
};

// A run of `sweep` under one changed condition.
struct Variation {
  std::string label;
  launch::Setup setup;
  Cause cause;
};

// All that traindiff knows of one cause. Any of the functions may be null.
struct Definition {
  const char* summary = "";  // its usual words
  const char* fix = "";

  void (*suspect)(const Evidence&, Suspects&) = nullptr;
  // For a cause that lies in what the runs were given, and not in where they part.
  void (*suspect_change)(const ChangedConditions&, Suspects&) = nullptr;

  // What `check` asks for in its one replay, to give a guess a line; and how it reads the answer.
  RequestList (*trace)(const Cause&, int64_t step) = nullptr;
  void (*read_trace)(Cause&, const Recording& traced, int64_t step) = nullptr;

  std::vector<CausePin> (*pins)(const FirstRuns&) = nullptr;
  bool can_outlast_its_pins = false;
  std::optional<ByReplay> by_replay;

  std::vector<Variation> (*variations)(const launch::Setup& base, const Recording& run) = nullptr;
};

const Definition& definition_of(CauseId id);

// With its usual words.
inline Cause new_cause(CauseId id, std::string evidence = "", std::string subject = "") {
  const Definition& definition = definition_of(id);
  return {.id = id,
          .subject = std::move(subject),
          .summary = definition.summary,
          .evidence = std::move(evidence),
          .fix = definition.fix};
}

// With words of its own.
inline Cause worded(Cause cause, std::string summary, std::string fix) {
  cause.summary = std::move(summary);
  cause.fix = std::move(fix);
  return cause;
}

inline bool is_same_cause(const Cause& left, const Cause& right) {
  return left.id == right.id && left.subject == right.subject;
}

inline std::vector<CauseId> all_causes() {
  std::vector<CauseId> ids(spellings(CauseId()).size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<CauseId>(i);
  return ids;
}

// Of a pin on some library's kernels.
inline experiment::Reach reach_if(bool is_used) {
  return is_used ? experiment::Reach::kKernels : experiment::Reach::kUnused;
}

// The `apply` of a pin that is one request to the agent.
inline auto asking_for(auto request) {
  return [request](launch::Setup& setup, bool) { setup.requests.add(request); };
}

}  // namespace traindiff::causes
