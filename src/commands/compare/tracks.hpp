#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands/compare/allowances/unbiased_variance.hpp"
#include "commands/compare/full_run.hpp"
#include "result/report.hpp"

namespace traindiff::commands::parity {

Kind kind_of(Role role);
constexpr bool is_of_layer(Role role) { return role <= Role::kLayerOutput; }

enum class Side : uint8_t { kA, kB };

// Something that both sides have, followed through the steps.
struct Track {
  Role role = Role::kWeights;
  std::string name;  // side A's
  compare::Link link;
  Shape shape;
  double epsilon = 0;  // of the coarser side's dtype
  // For what is seen once: the frame in which it is judged, and those in which it is stored.
  std::optional<int64_t> frame;
  std::array<int64_t, 2> stored_in = {1, 1};
  // Whether a step's losses are parts of one, or each a whole.
  std::array<bool, 2> sums_losses = {true, true};
  std::optional<UnbiasedVariance> variance;
  std::optional<size_t> update;  // for an optimizer's state: the track of its parameter's update
  std::array<std::string, 2> suffixes;  // of the stored names

  // The rest is for a layer's values.
  std::array<std::string, 2> layers;
  std::shared_ptr<const std::array<Assembly, 2>> joined;
  std::shared_ptr<const std::vector<bool>> is_shared;  // by element, where padding differs
  bool is_evidence = false;  // it counts only where it shows the way to another difference

  // The same in every step: "fc#2 (input)".
  std::string point() const;
};

struct Tracks {
  std::vector<Track> all;  // layers in the order of A's forward pass, state in that of the map
  Findings skipped;
  // By step: for each of B's examples, its place among A's.
  std::map<int64_t, std::vector<int64_t>> example_orders;
};

// A parameter has three tracks in a row: its weights, its update and its gradient.
constexpr size_t weights_of(size_t update) { return update - 1; }
constexpr size_t gradient_of(size_t update) { return update + 1; }

Tracks find_tracks(const FullRun& a, const FullRun& b, const compare::TensorMap& map);

// In A's layout; nothing where that run lacks it in that frame.
std::optional<compare::Values> read_track(const FullRun& run, Side side, const Track& track,
                                          int64_t frame);

// From a layer's value, the gradient of that; from a parameter's gradient, its raw form.
Track layer_gradient_of(Track value);
Track raw_gradient_of(Track gradient, const FullRun& a, const FullRun& b);

// These are parts of find_tracks.
double coarser_epsilon(const Declaration& x, const Declaration& y);
void add_layer_tracks(const FullRun& a, const FullRun& b, const compare::TensorMap& map,
                      Tracks& tracks);
void add_logged_tracks(const FullRun& a, const FullRun& b, Tracks& tracks);
void add_optimizer_tracks(const FullRun& a, const FullRun& b, const compare::TensorMap& map,
                          Tracks& tracks);

// "fc" for "fc#2 (input)".
std::string layer_of(const std::string& activation);
inline constexpr std::string_view kInputSuffix = " (input)";

}  // namespace traindiff::commands::parity
