#pragma once

#include <optional>

#include "experiment/process_laboratory.hpp"
#include "result/report.hpp"

namespace traindiff::causes {

// Gives `cause` that file and line of the run's code, if the site is known. It is a guess.
void place_at(Cause& cause, const Site& site, const Recording& run);
Cause placed(Cause cause, const Site& site, const Recording& run);

bool is_at(const Cause& cause, const Site& site);
void place_like(Cause& cause, const Cause& other);

// The same where an experiment has singled out that very line.
void confirm_at(Cause& cause, const Site& site, const Recording& run);

// The step at which runs part under `pins`; nothing where only their files or ends differ.
std::optional<int64_t> divergent_step(experiment::ProcessLaboratory& laboratory,
                                      experiment::PinSet pins);

}  // namespace traindiff::causes
