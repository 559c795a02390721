#pragma once

#include "causes/definition.hpp"

namespace traindiff::causes {

// The experiment in which the preloaded library answers native code that asks for entropy, the time
// or the pid.
CausePin native_pin(request::Native::Source source, CauseId id, const FirstRuns& runs);

// The subject of the cause whose pin turns address randomisation off.
inline constexpr const char* kAllAddresses = "all addresses";

// A native hash map mixes addresses with entropy or the time into its seed, so that each pin is
// needed. This makes one cause of them.
void merge_native_hashing(std::vector<Cause>& causes);

}  // namespace traindiff::causes
