#pragma once

#include "commands/bisect/inquiry.hpp"

namespace traindiff::commands {

// "A: 1 -> 2" for each variable among the changes.
std::vector<std::string> describe_variables(const Inquiry& inquiry,
                                            const experiment::Choice& changes);

// Adds their names to `cause`.
void name_variables(Cause& cause, const Inquiry& inquiry, const experiment::Choice& changes);

// What to type so that the bad side has them as the good one does.
std::vector<std::string> fixes_for_variables(const Inquiry& inquiry,
                                             const experiment::Choice& changes);

// The experiment on one of the culprits, with the others in place.
experiment::Proof prove_variables(Inquiry& inquiry, const Culprits& culprits,
                                  const experiment::Choice& unit);

// Adds the cause for culprits that are all variables to the report. False unless it is proved.
bool add_variable_cause(Inquiry& inquiry, const Culprits& culprits);

// " changes the result", or " makes the command fail".
std::string consequence(const Inquiry& inquiry);

}  // namespace traindiff::commands
