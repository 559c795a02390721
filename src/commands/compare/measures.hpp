#pragma once

#include <array>
#include <vector>

#include "commands/compare/tracks.hpp"
#include "tensor/tolerance.hpp"

namespace traindiff::commands::parity {

// The sizes, in ULPs, of the mirrored moves of the initial weights that provoke flips.
inline constexpr std::array<double, 3> kFlipSizes = {16, 256, 4096};

// One track in one frame. Distances are L2, and absolute, so a true value of zero needs no care.
struct Measure {
  bool is_present = false;
  bool is_one_sided = false;
  bool is_lost = false;  // both sides hold NaN or infinity
  double norm = 0;       // of side A's values
  double distance = 0;   // to side B's, less what a convention accounts for
  double plain_distance = 0;
  double factor = 1;             // the multiple of A that is nearest to B
  double residual = 0;           // and the distance between those
  double agreeing = 0;           // the share of the non-zero elements that agree to five digits
  double unmasked_distance = 0;  // over the elements that are zero on neither side
  std::optional<double> beyond_gradient;  // of an update: see SmallGradients
  bool within_fixed = true;

  double noise = 0;  // the farthest that a rerun of either side, from weights one ULP off, has come
  double rounding = 0;  // how far a side is from its own run in float64, if measured

  // A smooth response to two mirrored moves cancels in their sum. What is left are the jumps of
  // ReLUs and maxima that have flipped.
  struct Flips {
    double size = 0;
    double along = 0;  // its product with B - A
  };
  std::array<Flips, kFlipSizes.size()> flips;

  double relative() const { return distance == 0 ? 0 : distance / norm; }
};

struct Measures {
  std::vector<std::vector<Measure>> frames;  // each by track
  int64_t steps = 0;                         // that both sides took
  size_t flip_levels = 0;                    // that have been measured
};

// For a track that is not among those of a study. A side that lacks it, where the other has it,
// counts as zeros.
Measure measure_track(const FullRun& a, const FullRun& b, const Track& track, int64_t frame);

// The frames up to `last`, or all that both have.
Measures measure_gaps(const FullRun& a, const FullRun& b, const std::vector<Track>& tracks,
                      const Tolerance& fixed, std::optional<int64_t> last = std::nullopt);

void add_noise(Measures& measures, const std::vector<Track>& tracks, Side side, const FullRun& base,
               const FullRun& rerun);

// From the steps that `exact`, which is `base` in float64, has taken.
void add_rounding(Measures& measures, const std::vector<Track>& tracks, Side side,
                  const FullRun& base, const FullRun& exact);

// The next level, from two reruns of A.
void add_flips(Measures& measures, const std::vector<Track>& tracks, const FullRun& a,
               const FullRun& b, const FullRun& up, const FullRun& down);

}  // namespace traindiff::commands::parity
