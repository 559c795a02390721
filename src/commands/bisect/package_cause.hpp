#pragma once

#include "commands/bisect/inquiry.hpp"

namespace traindiff::commands {

enum class Coverage : uint8_t {
  kNoProof,
  kPart,   // other changes may matter too
  kWhole,  // the bad side gives the good result once the culprit is taken back
};

// Adds to the report the cause for culprits among which is a package, with the first release that
// has the effect; and one more cause for each later release that changes the result again.
Coverage add_package_causes(Inquiry& inquiry, const Culprits& culprits);

// Packages that behave otherwise go before those that may only round otherwise.
void put_behaviour_first(std::vector<Cause>& causes);

}  // namespace traindiff::commands
