#pragma once

#include "commands/compare/judge.hpp"

namespace traindiff::commands::parity {

// All that is known of two runs under one map. It refers to the runs.
struct Study {
  Study(const FullRun& run_a, const FullRun& run_b, compare::TensorMap pairing,
        const Tolerance& fixed, std::optional<int64_t> last_frame = std::nullopt);

  // Of another run of B, up to a step, with the tracks and the noise of `known`. Flips are kept
  // only for a run like that of `known`, since they are weighed against its very difference.
  struct Rerun {
    const FullRun& b;
    int64_t last_step = 0;
    bool keeps_flips = false;
    std::vector<Role> left_out;
  };
  Study(const Study& known, const Rerun& rerun);

  void rejudge() { judgement = judge(tracks.all, measures, is_fixed); }
  bool is_close() const { return !judgement.first_outside && !judgement.swamped_from; }
  const Track& track(Position position) const { return tracks.all[position.track]; }
  const Measure& measure(Position position) const {
    return measures.frames[position.frame][position.track];
  }
  // Autocast computes in a coarser type than that of the weights.
  double coarsest_epsilon() const;

  const FullRun& a;
  const FullRun& b;
  compare::TensorMap map;
  Tolerance tolerance;
  Tracks tracks;
  Measures measures;
  bool is_fixed = false;
  Judgement judgement;
};

}  // namespace traindiff::commands::parity
