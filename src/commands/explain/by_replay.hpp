#pragma once

#include "causes/cause_pins.hpp"
#include "experiment/proof.hpp"

namespace traindiff::commands {

struct ReplayOutcome {
  bool budget_spent = false;
  std::optional<Recording> sizing;  // a plain run that has stored values where it left the second
};

// Looks for the causes among the values that chance gave the laboratory's two plain runs. If those
// account for all of the difference, the proved causes take the place of the report's guesses.
ReplayOutcome explain_by_replay(Report& report, const compare::RecordingComparison& comparison,
                                experiment::Trials& trials,
                                experiment::ProcessLaboratory& laboratory,
                                experiment::Prover& prover, const causes::CausePins& pins);

}  // namespace traindiff::commands
