#pragma once

#include <vector>

#include "recording/recording.hpp"

namespace traindiff::causes {

// The script's assignments that changed a variable. One that is undone before another library
// starts does not count, as where the environment is cleared and restored.
std::vector<note::Setenv> lasting_assignments(const Recording& run);

}  // namespace traindiff::causes
