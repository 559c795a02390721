#pragma once

#include "commands/bisect/package_changes.hpp"
#include "experiment/proof.hpp"
#include "result/report.hpp"

// The words of a cause that a bisection has found among the packages. `rows` start with the package
// whose releases were searched, and go on with those that had to move with it.
namespace traindiff::commands {

// "numpy 2.0.0", "a release of jax from 0.4.3 to 0.4.5 (with jaxlib 0.4.5)".
std::string change_phrase(const std::vector<PackageRow>& rows);

// " by rounding", or "" where that is not known.
std::string effect_phrase(std::optional<PackageRow::Effect> effect);

std::string evidence_phrase(const PackageRow& row, const experiment::Proof& proof,
                            bool is_of_failure);

// What to run in the bad environment, so that those packages are as in `wanted`, and not
// as in `changed`.
std::string fix_for_packages(const PackageChanges& changes, const std::vector<PackageRow>& rows,
                             const packages::Selection& wanted, const packages::Selection& changed);

}  // namespace traindiff::commands
