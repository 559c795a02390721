#pragma once

#include <vector>

#include "recording/recording.hpp"

namespace traindiff::causes {

// The variables that the script set, but for those that the same line left as they were launched,
// as a library does that clears the environment and restores it.
std::vector<note::Setenv> lasting_assignments(const Recording& run);

}  // namespace traindiff::causes
