#pragma once

#include <optional>
#include <vector>

#include "commands/compare/full_run.hpp"

namespace traindiff::commands::parity {

// Large frozen parameters are not stored at first. One that stays bit for bit equal to one of the
// other side needs no values. These are the links of such pairs; nothing if any other is withheld.
std::optional<std::vector<compare::Link>> link_withheld(const FullRun& a, const FullRun& b);

}  // namespace traindiff::commands::parity
