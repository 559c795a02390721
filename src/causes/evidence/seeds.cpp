#include "causes/evidence/seeds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "causes/locators/place.hpp"

namespace traindiff::causes {
namespace {

// What scripts take the remainder of a seed by. The last leaves it whole.
constexpr std::array kModuli = {1e2, 1e3,    1e4,        1e5,    1e6,        1e7,    1e8,
                                1e9, 0x1p16, 0x1p31 - 1, 0x1p31, 0x1p32 - 1, 0x1p32, 0x1p63};

long double value_of(const note::Seed& seed) { return std::strtold(seed.value.c_str(), nullptr); }

// Whether each seed is the time at which it was given, in some unit and under some modulus.
bool is_time(const ChangedSeed& seeds) {
  constexpr long double kSecondsSinceReading = 0.02;
  constexpr long double kMostChance = 0.02;  // for one run; both have to fit
  for (const long double per_second : {1.0, 1e3, 1e6, 1e7, 1e9}) {
    const long double slack = 1 + kSecondsSinceReading * per_second;
    for (const long double modulus : kModuli) {
      const auto fits = [&](const note::Seed& seed) {
        const long double now = static_cast<long double>(seed.time_ns) * per_second / 1e9L;
        const long double age = std::remainder(now - value_of(seed), modulus);
        return age >= 0 && age <= slack;
      };
      if (slack <= 1.1L * kMostChance * modulus && fits(seeds.a) && fits(seeds.b)) return true;
    }
  }
  return false;
}

// Whether they moved as the clock did, which allows for an offset and for an earlier reading.
bool moves_with_clock(const ChangedSeed& seeds) {
  constexpr long double kSlackSeconds = 1.5;
  const long double seconds = static_cast<long double>(seeds.b.time_ns - seeds.a.time_ns) / 1e9L;
  for (const long double per_second : {1.0, 1e3, 1e6, 1e9}) {
    for (const long double modulus : {0x1p31, 0x1p32, 0x1p63}) {
      const long double slack = kSlackSeconds * per_second;
      const long double error =
          std::remainder(value_of(seeds.b) - value_of(seeds.a) - seconds * per_second, modulus);
      if (slack * 1000 < modulus && std::abs(error) <= slack && value_of(seeds.a) > 1000)
        return true;
    }
  }
  return false;
}

bool moves_with_pid(const ChangedSeed& seeds) {
  const long double error =
      value_of(seeds.b) - value_of(seeds.a) - static_cast<long double>(seeds.b.pid - seeds.a.pid);
  return std::any_of(kModuli.begin(), kModuli.end(), [&](long double modulus) {
    return std::max(value_of(seeds.a), value_of(seeds.b)) < modulus &&
           std::remainder(error, modulus) == 0;
  });
}

SeedOrigin origin_of(const ChangedSeed& seeds, const Recording& run) {
  const auto any_is_here = [&](const auto& notes) {
    return std::any_of(notes.begin(), notes.end(),
                       [&](const auto& each) { return each.at == seeds.a.at; });
  };
  if (seeds.a.is_entropy == true) return SeedOrigin::kEntropy;
  if (is_time(seeds)) return SeedOrigin::kClock;
  if (moves_with_pid(seeds)) return SeedOrigin::kPid;
  if (any_is_here(unordered_code(run, {note::Unordered::What::kHash}))) return SeedOrigin::kHash;
  if (any_is_here(run.notes<note::Entropy>())) return SeedOrigin::kEntropy;
  return moves_with_clock(seeds) ? SeedOrigin::kClock : SeedOrigin::kUnknown;
}

std::map<std::string, std::vector<note::Seed>> seeds_by_site(const Recording& recording) {
  std::map<std::string, std::vector<note::Seed>> sites;
  for (const auto& seed : recording.notes<note::Seed>())
    sites[seed.at.text() + seed.generator].push_back(seed);
  return sites;
}

}  // namespace

std::vector<ChangedSeed> changed_seeds(const Evidence& evidence) {
  const auto same_value = [](const note::Seed& left, const note::Seed& right) {
    return left.value == right.value;
  };
  std::vector<ChangedSeed> changed;
  auto in_b = seeds_by_site(evidence.b);
  for (const auto& [site, seeds] : seeds_by_site(evidence.a)) {
    const std::vector<note::Seed>& others = in_b[site];
    // Workers seed themselves in any order.
    if (others.size() != seeds.size() ||
        std::is_permutation(seeds.begin(), seeds.end(), others.begin(), same_value))
      continue;
    const auto [a, b] = std::mismatch(seeds.begin(), seeds.end(), others.begin(), same_value);
    changed.push_back({*a, *b});
    changed.back().origin = origin_of(changed.back(), evidence.a);
  }
  return changed;
}

bool start_is_unexplained(const Evidence& evidence) {
  return evidence.starts_differently() && !evidence.weights_are_unseeded() &&
         changed_seeds(evidence).empty() && evidence.differing(Kind::kGenerator) == nullptr;
}

void suspect_seeding_lines(const Evidence& evidence, note::Chance::Source source,
                           const Cause& cause, const std::string& what, Suspects& suspects) {
  for (const note::Chance& line : evidence.changed_chance(source)) {
    if (!line.names_seed || line.step > evidence.step()) continue;
    suspects.push_back({evidence.looks_like_rounding() ? Tier::kFaint : Tier::kFitting,
                        placed(cause, line.at, evidence.a)});
    suspects.back().cause.evidence =
        evidence.with_symptom("this line seems to derive a seed from " + what);
  }
}

void suspect_seeds(const Evidence& evidence, SeedOrigin origin, const Cause& cause,
                   Suspects& suspects) {
  const Tier tier = evidence.looks_like_rounding()   ? Tier::kFaint
                    : origin == SeedOrigin::kUnknown ? Tier::kPossible
                                                     : Tier::kObserved;
  for (const ChangedSeed& seeds : changed_seeds(evidence)) {
    if (seeds.origin != origin) continue;
    suspects.push_back({tier, placed(cause, seeds.a.at, evidence.a)});
    suspects.back().cause.evidence = evidence.with_symptom(
        fmt::format("this line seeds a generator with {} in one run and {} in the other",
                    seeds.a.value, seeds.b.value));
  }
}

std::string package_of(const std::string& library) {
  const bool is_private = library.starts_with('_');
  const std::string name = library.substr(is_private ? 1 : 0);
  return name.substr(0, name.find_first_of(is_private ? "/.:_" : "/.:"));
}

std::string fix_by_seeding(const std::string& library) {
  return fmt::format(
      "pass a seed to {}; it does not use the global generators that the script seeds",
      package_of(library));
}

}  // namespace traindiff::causes
