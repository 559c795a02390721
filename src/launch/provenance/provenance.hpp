#pragma once

#include "recording/recording.hpp"

namespace traindiff::launch {

// Adds to a recording what software its processes loaded. Call it once they have ended, while
// their lists are still in the `live` folder. It never fails the run.
void record_provenance(const fs::path& recording, const Manifest& manifest);

// The facts of SoftwareFingerprint and of git_state, with "python" and the "version NAME" that each
// imported module claims. Older recordings have only the last two.
Settings software_of(const Recording& recording);

}  // namespace traindiff::launch
