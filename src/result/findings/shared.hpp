#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace traindiff::inline result::finding {

template <typename... Findings>
struct Types {};

using Names = std::vector<std::string>;

struct NameList {
  Names names;
};

// What an agreement covers.
struct Scope {
  std::string profile;
  bool rests_on_our_seed = false;
  int64_t steps = 0;
  uint64_t tensors = 0;
  uint64_t elements = 0;
  uint64_t files = 0;
  bool steps_are_passes = false;
};

// Of one rank, on the two sides.
struct StepCounts {
  int64_t a = 0;
  int64_t b = 0;
  int rank = 0;

  int64_t first_unshared() const { return (a < b ? a : b) + 1; }
};

}  // namespace traindiff::inline result::finding
