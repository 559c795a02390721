#pragma once

#include "launch/recorded_run.hpp"

namespace traindiff::commands {

// Runs the command in place. With no limit to keep, this process becomes the command.
Outcome run_once(const launch::RunRequest& request);

}  // namespace traindiff::commands
