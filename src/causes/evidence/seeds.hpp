#pragma once

#include <vector>

#include "causes/definition.hpp"

namespace traindiff::causes {

// What a seed was made of, as far as its values and the other notes about its line show.
enum class SeedOrigin : uint8_t { kUnknown, kClock, kPid, kHash, kEntropy };

// One line that gave a generator one seed in A and another in B.
struct ChangedSeed {
  note::Seed a;
  note::Seed b;
  SeedOrigin origin = SeedOrigin::kUnknown;
};

std::vector<ChangedSeed> changed_seeds(const Evidence& evidence);

// The runs start differently, and no seed or generator that was seen says why.
bool start_is_unexplained(const Evidence& evidence);

// Not every generator shows its seed. This goes by lines that speak of one, and that read `what`.
void suspect_seeding_lines(const Evidence& evidence, note::Chance::Source source,
                           const Cause& cause, const std::string& what, Suspects& suspects);

// Suspects `cause` at each line whose seed has this origin.
void suspect_seeds(const Evidence& evidence, SeedOrigin origin, const Cause& cause,
                   Suspects& suspects);

// The package of a library's file or frame: "polars" for "_polars_runtime_32/_polars_runtime.so".
std::string package_of(const std::string& library);

// The fix for a library that seeds itself.
std::string fix_by_seeding(const std::string& library);

}  // namespace traindiff::causes
