#pragma once

#include <string>
#include <vector>

#include "recording/recording.hpp"

namespace traindiff::causes {

// Whether the run uses all of these. env/knobs.yaml has the words, such as "cuda" or "torch>=2.10".
bool uses(const Recording& run, const std::vector<std::string>& needs);

}  // namespace traindiff::causes
