#pragma once

#include "causes/definition.hpp"

namespace traindiff::causes {

// The cause that a knob of env/knobs.yaml `mends`. Its subject is the knob's name.
Cause cause_of_knob(const std::string& name, std::string evidence = "");

// A pin for each knob that mends a cause of this id, unless the runs had it already.
std::vector<CausePin> knob_pins(CauseId id, const FirstRuns& runs);

}  // namespace traindiff::causes
