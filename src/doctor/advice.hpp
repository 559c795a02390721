#pragma once

#include <string>
#include <vector>

#include "doctor/surroundings.hpp"

namespace traindiff {

struct Finding {
  std::string kind;  // "broken", "conflict", "ignored", "folklore" or "risk"
  std::string problem;
  std::string advice;
};

// In that order of kinds.
std::vector<Finding> findings_in(const Surroundings& surroundings);

}  // namespace traindiff
