#pragma once

#include <map>
#include <optional>
#include <vector>

#include "commands/compare/judged_step.hpp"
#include "commands/compare/measures.hpp"

// Decides from the measures alone. docs/internals/compare.md gives the method.
namespace traindiff::commands::parity {

struct Position {
  int64_t frame = 0;
  size_t track = 0;
};

struct Judgement {
  std::vector<std::vector<Ruling>> frames;  // each by track
  std::optional<Position> first_outside;
  bool may_be_flip = false;             // more flips might account for it
  bool may_be_magnified = false;        // or rounding that the optimizer's state magnifies
  double magnification = 1;             // of the noise of that state and of updates
  double bias = 1;                      // of all noise: see BiasedRounding
  std::optional<int64_t> swamped_from;  // before anything was outside
  bool is_lost = false;                 // and by NaN on both sides
  double first_update_tolerance = 0;    // as a share of the update; the median
  std::vector<int64_t> flip_steps;
  std::optional<int64_t> small_gradients_step;  // the first
  std::map<int64_t, double> gradient_factors;   // by step, where B's are a multiple of A's
  std::map<int64_t, double> loss_factors;       // by step, where they do not reach the update
  std::map<size_t, double> optimizer_factors;   // by track

  const Ruling& at(Position position) const { return frames[position.frame][position.track]; }
};

// With `fixed`, each measure's `within_fixed` stands in for its noise.
Judgement judge(const std::vector<Track>& tracks, const Measures& measures, bool fixed);

}  // namespace traindiff::commands::parity
