#pragma once

#include "commands/compare/judge.hpp"

namespace traindiff::commands::parity {

// All that is known of two runs under one map. It refers to the runs.
struct Study {
  Study(const FullRun& run_a, const FullRun& run_b, compare::TensorMap pairing,
        const Tolerance& tolerance, std::optional<int64_t> last_frame = std::nullopt)
      : a(run_a),
        b(run_b),
        map(std::move(pairing)),
        tracks(find_tracks(a, b, map)),
        measures(measure_gaps(a, b, tracks.all, tolerance, last_frame)),
        is_fixed(tolerance.has_bound()) {
    rejudge();
  }

  void rejudge() { judgement = judge(tracks.all, measures, is_fixed); }
  const Track& track(Position position) const { return tracks.all[position.track]; }
  const Measure& measure(Position position) const {
    return measures.frames[position.frame][position.track];
  }

  const FullRun& a;
  const FullRun& b;
  compare::TensorMap map;
  Tracks tracks;
  Measures measures;
  bool is_fixed = false;
  Judgement judgement;
};

}  // namespace traindiff::commands::parity
