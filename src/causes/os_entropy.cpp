// A seed comes from the system, or changes for no reason that the notes show.
#include <fmt/core.h>

#include <set>

#include "causes/definition.hpp"
#include "causes/evidence/seeds.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/source_lines.hpp"
#include "causes/native_pins.hpp"
#include "launch/settings/frameworks.hpp"

namespace traindiff::causes {
namespace {

constexpr std::string_view kUuid = "uuid.uuid4";  // which mostly just names a run

// Where nothing shows that it comes from the system.
Cause varying_seed() {
  Cause cause = new_cause(CauseId::kOsEntropy, "", "varying seed");
  cause.summary = "a seed changes from run to run";
  return cause;
}

std::string fix_for(const std::string& source) {
  if (source == kUuid) return "use a counter for these ids, or never sort or hash them";
  for (const launch::Framework& framework : launch::all_frameworks()) {
    if (!framework.entropy_sources.empty() && source.starts_with(framework.entropy_sources))
      return framework.entropy_fix;
  }
  return definition_of(CauseId::kOsEntropy).fix;
}

// "PPO(..., seed=0)" for the call "stable_baselines3.ppo.ppo:PPO.__init__".
std::string call_with_seed(std::string_view call, const std::string& argument) {
  constexpr std::string_view kMaker = ".__init__";
  if (call.ends_with(kMaker)) call.remove_suffix(kMaker.size());
  call.remove_prefix(call.find_last_of(":.") + 1);
  return fmt::format("{}(..., {}=0)", call, argument);
}

// `use` is any note of a line that has taken entropy from this source.
void describe(Cause& cause, const std::string& source, const auto& use) {
  cause.library = use.library.value_or("");
  cause.fix = use.call && use.argument ? call_with_seed(*use.call, *use.argument)
              : use.library            ? fix_by_seeding(*use.library)
                                       : fix_for(source);
  if (source == kUuid) cause.summary = "the result depends on random UUIDs";
}

// An argument that is only named like a seed may be none, so it is tried first.
void try_argument(Cause& cause, const auto& use, experiment::ProcessLaboratory& laboratory,
                  experiment::ProcessLaboratory::Special special) {
  if (!use.call || !use.argument) return;
  const std::string fix = std::exchange(cause.fix, fix_by_seeding(cause.library));
  special.requests.add(request::Argument{*use.call, *use.argument});
  special.label = "trying the fix";
  const Recording first = laboratory.run(special);
  special.reference = &first;
  if (!first.defect().empty() || laboratory.departure(first, laboratory.run(special)) != 0U) return;
  cause.fix = fix;
  cause.evidence += "; with the fix, two runs agree";
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  suspect_seeds(evidence, SeedOrigin::kEntropy, new_cause(CauseId::kOsEntropy), suspects);
  for (const auto& taken : evidence.a.notes<note::Entropy>()) {
    Cause cause =
        new_cause(CauseId::kOsEntropy, evidence.with_symptom("this line takes a seed from the OS"));
    place_at(cause, taken.at, evidence.a);
    describe(cause, taken.source, taken);
    suspects.push_back({evidence.looks_like_rounding() ? Tier::kContradicted
                        : taken.source == kUuid        ? Tier::kPossible
                                                       : Tier::kFitting,
                        cause});
  }
  suspect_seeds(evidence, SeedOrigin::kUnknown, varying_seed(), suspects);
}

void locate(Cause& cause, const NeededPin& needed) {
  const auto line = place_at_source(cause, needed, following<request::Entropy>());
  if (!line) return;
  describe(cause, line->detail, *line);
  try_argument(cause, *line, needed.laboratory, {.pins = needed.released()});
}

void locate_replayed(Cause& cause, const Replayed& replayed) {
  const note::Chance& line = replayed.lines.front();
  confirm_at(cause, line.at, replayed.evidence.a);
  describe(cause, line.detail, line);
  try_argument(cause, line, replayed.needed.laboratory, replayed.others_held);
}

std::vector<int64_t> lines_with_varying_seeds(const FirstRuns& runs) {
  std::set<std::pair<int64_t, std::string>> given;
  for (const auto& seed : runs.first.notes<note::Seed>()) given.emplace(seed.at.number, seed.value);
  std::set<int64_t> lines;
  for (const auto& seed : runs.second.notes<note::Seed>()) {
    if (!given.contains({seed.at.number, seed.value})) lines.insert(seed.at.number);
  }
  return {lines.begin(), lines.end()};
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  const CausePin native = native_pin(request::Native::Source::kEntropy, CauseId::kOsEntropy, runs);
  if (!runs.has_python()) return {native};
  std::vector<CausePin> found = {{.pin = {"OS randomness fixed", experiment::Reach::kOneSource,
                                          asking_for(request::Entropy())},
                                  .cause = new_cause(CauseId::kOsEntropy),
                                  .locate = locate},
                                 native};
  // Entropy that may become a key has to stay real, so the seed that is made of it is replaced.
  const request::FixedSeeds replacing{lines_with_varying_seeds(runs)};
  if (replacing.sites.empty() || !runs.first.has<note::Entropy>()) return found;
  found.push_back({.pin = {"varying seeds made constant", experiment::Reach::kEverything,
                           asking_for(replacing)},
                   .cause = varying_seed(),
                   .locate = locate_use_of<request::FixedSeeds>});
  found.back().cause.fix = "seed = 0  # use a constant instead of this value";
  return found;
}

}  // namespace

Definition define_os_entropy() {
  return {
      .summary = "a generator is seeded with OS randomness",
      .fix = "seed = 0  # use a constant instead of OS randomness",
      .suspect = suspect,
      .pins = pins,
      .can_outlast_its_pins = true,
      .by_replay = ByReplay{.source = note::Chance::Source::kEntropy, .locate = locate_replayed}};
}

}  // namespace traindiff::causes
