#pragma once

#include <string>

#include "launch/recorded_run.hpp"

namespace traindiff::commands {

// Records the user's own run into `folder`, which the other launchers of a cluster may share.
Recording record_into(const std::string& folder, launch::RunRequest request);

}  // namespace traindiff::commands
