// A seed comes from the system, or changes for no reason that the notes show.
#include <set>

#include "causes/definition.hpp"
#include "causes/evidence/seeds.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/source_lines.hpp"
#include "launch/settings/frameworks.hpp"

namespace traindiff::causes {
namespace {

// Where nothing shows that it comes from the system.
Cause varying_seed() {
  Cause cause = new_cause(CauseId::kOsEntropy, "", "varying seed");
  cause.summary = "a seed changes from run to run";
  return cause;
}

std::string fix_for(const std::string& source) {
  for (const launch::Framework& framework : launch::all_frameworks()) {
    if (!framework.entropy_sources.empty() && source.starts_with(framework.entropy_sources))
      return framework.entropy_fix;
  }
  return definition_of(CauseId::kOsEntropy).fix;
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  suspect_seeds(evidence, SeedOrigin::kEntropy, new_cause(CauseId::kOsEntropy), suspects);
  for (const auto& taken : evidence.a.notes<note::Entropy>()) {
    Cause cause = new_cause(CauseId::kOsEntropy,
                            evidence.with_symptom("this line takes a seed from the system"));
    cause.fix = fix_for(taken.source);
    suspects.push_back({evidence.looks_like_rounding() ? Tier::kContradicted : Tier::kFitting,
                        placed(cause, taken.at, evidence.a)});
  }
  suspect_seeds(evidence, SeedOrigin::kUnknown, varying_seed(), suspects);
}

void locate(Cause& cause, const NeededPin& needed) {
  if (const auto line = place_at_source(cause, needed, following<request::Entropy>()))
    cause.fix = fix_for(line->detail);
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
  if (!runs.has_python()) return {};
  std::vector<CausePin> found = {
      {.pin = {"entropy repeatable", experiment::Reach::kOneSource, asking_for(request::Entropy())},
       .cause = new_cause(CauseId::kOsEntropy),
       .locate = locate}};
  // Entropy that may become a key has to stay real, so the seed that is made of it is replaced.
  const request::FixedSeeds replacing{lines_with_varying_seeds(runs)};
  if (replacing.sites.empty() || !runs.first.has<note::Entropy>()) return found;
  found.push_back(
      {.pin = {"varying seeds replaced", experiment::Reach::kEverything, asking_for(replacing)},
       .cause = varying_seed(),
       .locate = locate_use_of<request::FixedSeeds>});
  found.back().cause.fix = "seed = 0  # a constant, in place of whatever this seed is made from";
  return found;
}

}  // namespace

Definition define_os_entropy() {
  return {.summary = "a generator is seeded from the system",
          .fix = "seed = 0  # a constant, in place of bytes from the system",
          .suspect = suspect,
          .pins = pins,
          .can_outlast_its_pins = true};
}

}  // namespace traindiff::causes
