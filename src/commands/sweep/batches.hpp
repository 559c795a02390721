#pragma once

#include "experiment/proof.hpp"
#include "experiment/trials.hpp"

namespace traindiff::commands {

// For a command that never trains: runs its first calls again with their rows alone, reordered and
// beside others, and adds to `report` whether a row's result depends on that.
void sweep_batches(Report& report, experiment::Trials& trials, const launch::Setup& setup,
                   experiment::Prover& prover);

}  // namespace traindiff::commands
