#pragma once

#include <vector>

#include "workspace/launch_ledger.hpp"

namespace traindiff::workspace {

// Copies what a sealed launch has written, so that it can be redone after it has been undone.
void save_result(const LaunchLedger& launch);

// Makes the changes of `launch` again, and notes them in `journal`, so that they can be undone in
// turn. Returns the paths that it left alone because another program has changed them.
std::vector<fs::path> redo(const LaunchLedger& launch, const LaunchJournal& journal);

}  // namespace traindiff::workspace
