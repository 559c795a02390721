#pragma once

#include "commands/bisect/inquiry.hpp"

namespace traindiff::commands {

// Adds to the report a cause for each smallest set of changes that has the effect. The two runs
// show which changes to try first. Throws DoesNotRepeat.
void find_causes(Inquiry& inquiry, const Recording& good_run);

}  // namespace traindiff::commands
