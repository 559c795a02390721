#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/compare/full_run.hpp"

namespace traindiff::parity {

// In the order in which a step computes them.
enum class Role : uint8_t {
  kLayerInput,
  kLayerOutput,
  kLoss,
  kGradient,
  kUpdate,
  kWeights,
  kBuffer,
  kOptimizer,
  kLogged,
};

Kind kind_of(Role role);
constexpr bool is_of_layer(Role role) { return role <= Role::kLayerOutput; }

enum class Side : uint8_t { kA, kB };

// Something that both sides have, followed through the steps.
struct Track {
  Role role = Role::kWeights;
  std::string name;  // side A's
  Link link;
  Shape shape;
  double epsilon = 0;  // of the coarser side's dtype
  // For what is seen once: the frame in which it is judged, and those in which it is stored.
  std::optional<int64_t> frame;
  std::array<int64_t, 2> stored_in = {1, 1};
  // Whether a step's losses are parts of one, or each a whole.
  std::array<bool, 2> sums_losses = {true, true};
  // For a running variance, how many values each batch gives it.
  int64_t variance_samples = 0;

  // "the gradient of fc.weight".
  std::string phrase() const;
};

struct Tracks {
  std::vector<Track> all;  // layers in the order of A's forward pass, state in that of the map
  std::vector<std::string> skipped;
};

Tracks find_tracks(const FullRun& a, const FullRun& b, const TensorMap& map);

// In A's layout; nothing where that run lacks it in that frame.
std::optional<Values> read_track(const FullRun& run, Side side, const Track& track, int64_t frame);

// These are parts of find_tracks.
double coarser_epsilon(const Declaration& x, const Declaration& y);
void add_layer_tracks(const FullRun& a, const FullRun& b, const TensorMap& map, Tracks& tracks);
void add_logged_tracks(const FullRun& a, const FullRun& b, Tracks& tracks);
void add_optimizer_tracks(const FullRun& a, const FullRun& b, const TensorMap& map, Tracks& tracks);

// "fc" for "fc#2 (input)".
std::string layer_of(const std::string& activation);
inline constexpr std::string_view kInputSuffix = " (input)";

}  // namespace traindiff::parity
