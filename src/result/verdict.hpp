#pragma once

#include <array>
#include <cstdint>

#include "protocol/fields.hpp"
#include "result/finding.hpp"

namespace traindiff::inline result {

// kNone is for a report that compares nothing, as that of `doctor`.
enum class Verdict : uint8_t { kIdentical, kClose, kDifferent, kInconclusive, kError, kNone };

constexpr auto spellings(Verdict) {
  return std::array{"identical", "close", "different", "inconclusive", "error", ""};
}

// What a comparison has found, before any rule is applied.
struct Facts {
  bool compared = false;  // anything that could carry a verdict
  bool differs = false;   // beyond any tolerance, with no excuse
  bool is_close = false;  // something differs within the tolerance
  // What was not seen, or differs and may or may not matter; each with what to try.
  Findings doubts;

  // For a comparison that is made of several.
  void add(const Facts& part);
};

// A difference stands whatever else was missed. Agreement needs all to have been seen.
Verdict decide(const Facts& facts);

}  // namespace traindiff::inline result
