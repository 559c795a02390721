#include "commands/compare/study.hpp"

#include <algorithm>

namespace traindiff::commands::parity {

Study::Study(const FullRun& run_a, const FullRun& run_b, compare::TensorMap pairing,
             const Tolerance& fixed, std::optional<int64_t> last_frame)
    : a(run_a),
      b(run_b),
      map(std::move(pairing)),
      tolerance(fixed),
      tracks(find_tracks(a, b, map)),
      measures(measure_gaps(a, b, tracks.all, tolerance, last_frame)),
      is_fixed(tolerance.has_bound()) {
  rejudge();
}

Study::Study(const Study& known, const Rerun& rerun)
    : a(known.a),
      b(rerun.b),
      map(known.map),
      tolerance(known.tolerance),
      tracks(known.tracks),
      measures(measure_gaps(a, b, tracks.all, tolerance, rerun.last_step)),
      is_fixed(known.is_fixed) {
  measures.flip_levels = rerun.keeps_flips ? known.measures.flip_levels : 0;
  for (int64_t frame = 0; frame < std::ssize(measures.frames); ++frame) {
    for (size_t i = 0; i < tracks.all.size(); ++i) {
      Measure& own = measures.frames[frame][i];
      own.noise = known.measure({frame, i}).noise;
      own.rounding = known.measure({frame, i}).rounding;
      own.flips = known.measure({frame, i}).flips;
      if (std::count(rerun.left_out.begin(), rerun.left_out.end(), tracks.all[i].role) > 0)
        own = {};
    }
  }
  rejudge();
}

double Study::coarsest_epsilon() const {
  double epsilon = 0;
  for (const Track& track : tracks.all) {
    if (is_of_layer(track.role) || track.role == Role::kWeights)
      epsilon = std::max(epsilon, track.epsilon);
  }
  for (const FullRun* run : {&a, &b}) {
    for (const auto& autocast : run->recording().notes<note::Autocast>()) {
      if (const std::optional<DType> dtype = dtype_named(autocast.dtype))
        epsilon = std::max(epsilon, compare::epsilon_of(*dtype));
    }
  }
  return epsilon;
}

}  // namespace traindiff::commands::parity
