#pragma once

#include <string>
#include <vector>

#include "commands/doctor/surroundings.hpp"

namespace traindiff::commands {

struct Advice {
  std::string kind;  // "broken", "conflict", "ignored", "folklore" or "risk"
  std::string problem;
  std::string advice;
};

// In that order of kinds.
std::vector<Advice> advice_for(const Surroundings& surroundings);

}  // namespace traindiff::commands
