#pragma once

#include "experiment/trials.hpp"

namespace traindiff::commands {

// Throws an Error unless `folder` holds a recording that one launch can replay.
Recording open_for_replay(const fs::path& folder);

// The request that made `recorded`, as far as it is known; for `command`, if that is not empty.
// `assignments` are the user's --set.
launch::RunRequest request_to_replay(const Recording& recorded, std::vector<std::string> command,
                                     const std::vector<std::string>& assignments);

// Launches the trials' command with what chance gave `recorded`, and judges it against that.
Report replay(experiment::Trials& trials, const Recording& recorded);

}  // namespace traindiff::commands
