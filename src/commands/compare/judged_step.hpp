#pragma once

#include <initializer_list>
#include <vector>

#include "commands/compare/measures.hpp"

namespace traindiff::commands::parity {

// How many times the noise a distance may be.
inline constexpr double kNoiseMargin = 8;

enum class Grade : uint8_t { kUnjudged, kWithin, kExcused, kOutside };

struct Ruling {
  Grade grade = Grade::kUnjudged;
  double distance = 0;
  double noise = 0;  // with what was inherited from earlier steps, and at least the rounding

  double ratio() const { return distance == 0 ? 0 : distance / noise; }
};

// Above this share, two tensors are not the same values slightly changed.
inline constexpr double kGross = 1e-3;

using TrackNumbers = std::vector<size_t>;

// One step as the allowances see it: the measures of each track, and the rulings so far.
struct JudgedStep {
  const std::vector<Track>& tracks;
  const std::vector<Measure>& measures;
  std::vector<Ruling>& rulings;

  TrackNumbers present(std::initializer_list<Role> roles) const;
  TrackNumbers outside(TrackNumbers among) const;
};

}  // namespace traindiff::commands::parity
