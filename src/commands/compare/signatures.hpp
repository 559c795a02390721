#pragma once

#include "commands/compare/study.hpp"
#include "result/report.hpp"

namespace traindiff::commands::parity {

// What the shape of the first difference suggests. There must be one.
Cause likely_cause(const Study& study);

// For a difference in a layer's input or output.
Cause forward_cause(const Study& study, Position position);

Cause implementation_cause(std::string summary, std::string evidence, std::string fix);

// "B's is 0.5 times A's", if that accounts for nearly all of the difference.
std::optional<std::string> constant_factor(const Measure& measure, uint64_t elements);

}  // namespace traindiff::commands::parity
