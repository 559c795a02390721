#pragma once

#include "protocol/fields.hpp"
#include "result/report.hpp"

namespace traindiff::commands::parity {

using Differences = std::vector<FaultyPart::Setting>;

// Of the settings, as "eps=1e-05", that both sides have. Frameworks have other names for some.
Differences differing_settings(const Lines& a, const Lines& b);

// Between frameworks, few of a module's settings mean the same, and its momentum is the opposite.
Differences differing_across_frameworks(const Lines& a, const Lines& b);

bool has_value_of_b(const Lines& settings, const FaultyPart::Setting& setting);

// Whether a line of code names the setting, also as part of a name: "adam_epsilon=" for "eps".
bool mentions(const std::string& code, const FaultyPart::Setting& setting);
// Whether it goes on to spell out B's value of it, which is a number.
bool spells_out(const std::string& code, const FaultyPart::Setting& setting);

}  // namespace traindiff::commands::parity
