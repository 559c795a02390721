#pragma once

#include "commands/compare/launcher.hpp"
#include "commands/compare/study.hpp"

namespace traindiff::commands::parity {

// Reruns the sides from slightly moved weights. Each sample is taken only while something is
// outside that it could account for.
class NoiseMeter {
 public:
  // `b` is the run of B without any graft.
  NoiseMeter(SideLauncher& launcher, const FullRun& b) : launcher_(launcher), b_(b) {}

  // Enough to go on with: a difference that is far beyond A's noise is left as it is.
  void measure(Study& study, bool looks_for_flips = true);
  // For a difference that no experiment has explained, which may be B's failing to repeat itself.
  void measure_b(Study& study);

 private:
  Run rerun(const Study& study, Side side, double size, uint64_t seed);
  void add_reruns(Study& study, Side side, int count);
  void add_mirrored_reruns(Study& study);
  std::optional<Side> side_to_widen(int64_t step) const;
  void add_float64_run(Study& study, Side side);
  bool add_sample(Study& study, bool looks_for_flips);

  SideLauncher& launcher_;
  const FullRun& b_;
  uint64_t seed_ = 0;
  int reruns_of_a_ = 0;
  bool has_b_ = false;
  std::array<int64_t, 2> steps_in_float64_{};  // by side
};

}  // namespace traindiff::commands::parity
