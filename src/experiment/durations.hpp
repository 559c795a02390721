#pragma once

#include <functional>
#include <set>
#include <string>

#include "launch/recorded_run.hpp"

// Tells a saved number that measures time from one that was learned, by experiment.
namespace traindiff::experiment {

bool can_set_clock(const launch::RunRequest& request, const Recording& run);

// Those of the values with these keys that repeat under a made-up clock, whenever it starts, and
// that grow or shrink in proportion when it runs faster. It takes two launches or three.
std::set<std::string> durations_among(
    std::set<std::string> keys, launch::RunRequest request,
    const std::function<Recording(const launch::RunRequest&)>& launch);

}  // namespace traindiff::experiment
