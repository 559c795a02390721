#pragma once

#include "recording/recording.hpp"

namespace traindiff {

// From two runs whose statements were traced: the first statement that turned equal values into
// different ones, and whose result went on to reach the training state. The note names its line.
const Note* first_origin(const Recording& a, const Recording& b);

}  // namespace traindiff
