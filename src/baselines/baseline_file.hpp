#pragma once

#include "baselines/baseline.hpp"

// Where baselines lie on the disk.
namespace traindiff::baselines {

// The file that `path` stands for: itself, or in a folder, the one for this kind of machine. That
// need not exist. A folder that is yet to be made is written with a slash at its end.
fs::path baseline_for_this_machine(const fs::path& path);

bool is_baseline(const fs::path& file);

Baseline load_baseline(const fs::path& file);

// Throws an Error unless a baseline can be written there, with nothing else lost.
void check_destination(const fs::path& file);

}  // namespace traindiff::baselines
