#pragma once

#include "experiment/process_laboratory.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

// For a command whose reruns agree: a seed from the date or the hour shows only on another day.
// If the result depends on the date, `report` is replaced by one that says so.
void try_another_date(Report& report, experiment::ProcessLaboratory& laboratory,
                      experiment::Prover& prover);

}  // namespace traindiff::commands
