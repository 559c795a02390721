#pragma once

#include <set>
#include <string>
#include <vector>

#include "workspace/saved_files.hpp"

namespace traindiff::baselines {

// The files of a run as a baseline keeps them: no logs and no bookkeeping, no text of any value,
// and one digest for all the tensors of a checkpoint. `durations` are left out too.
std::vector<workspace::SavedFile> saved_summary(const Recording& run,
                                                const std::set<std::string>& durations);

}  // namespace traindiff::baselines
