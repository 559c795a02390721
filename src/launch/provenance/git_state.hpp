#pragma once

#include "recording/manifest.hpp"

namespace traindiff::launch {

// "git commit" and "git changes" (the tracked files that differ from it, or "none") of the working
// folder; nothing outside a repository. A launcher asks git once. `scratch` takes its output.
const Settings& git_state(const fs::path& scratch);

}  // namespace traindiff::launch
