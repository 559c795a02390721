#pragma once

#include <string>
#include <vector>

#include "workspace/launch_ledger.hpp"
#include "workspace/saved_files.hpp"

namespace traindiff::workspace {

// For a run that took no step: the older checkpoints that it read, if it seems to have resumed a
// training that was over. It then made an optimizer, or saved nothing but their tensors again.
std::vector<std::string> finished_checkpoints(const LaunchLedger& launch,
                                              const std::vector<SavedFile>& saved,
                                              bool made_optimizer);

}  // namespace traindiff::workspace
