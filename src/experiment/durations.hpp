#pragma once

#include <functional>
#include <set>
#include <string>

#include "launch/recorded_run.hpp"

// Tells a saved number that measures time from one that was learned, by experiment.
namespace traindiff {

bool can_set_clock(const RunRequest& request, const Recording& run);

// Those of the values with these keys that repeat under a made-up clock, whenever it starts, and
// that grow or shrink in proportion when it runs faster. It takes two launches or three.
std::set<std::string> durations_among(std::set<std::string> keys, RunRequest request,
                                      const std::function<Recording(const RunRequest&)>& launch);

}  // namespace traindiff
