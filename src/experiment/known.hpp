#pragma once

#include <string>

#include "result/report.hpp"

namespace traindiff::experiment {

// What a report of runs that differ holds so far, in a few words for the display of progress.
std::string known_from(const Report& report);

}  // namespace traindiff::experiment
