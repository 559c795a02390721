#pragma once

#include "commands/compare/faults/regions.hpp"

namespace traindiff::commands::parity {

// The gradients of a step on their way: at the anchors, and as the backward pass left them. Each
// side has its own unit for these, from its loss scale and from how it divides the batch.
class Gradients {
 public:
  Gradients(const Scene& scene, const Regions& regions);

  // The tracks of the parameters' gradients, and their raw measures.
  const std::map<size_t, Measure>& raw() const { return raw_; }
  // The usual multiple of A's that B's are, among those that are not grafted.
  std::optional<double> raw_unit() const;
  // That of the last anchor, if its gradient is a multiple of A's.
  std::optional<double> layer_unit() const;
  // Those that are not `unit` times A's.
  TrackNumbers raw_off(double unit) const;
  bool is_off(const Measure& gradient, double unit) const;
  // The anchors that have gradients.
  const TrackNumbers& anchors() const { return anchors_; }

 private:
  const Scene& scene_;
  const Regions& regions_;
  std::map<size_t, Measure> raw_;
  TrackNumbers anchors_;
  double tolerance_ = 0;  // as a share of a gradient
};

// What changes B's gradients between the backward pass and the update, and not A's.
Ops own_edits(const Scene& scene);
// The power of two that a GradScaler of B's alone has multiplied its loss by, or 1.
double loss_scale(const Scene& scene);

// Of a parameter's gradient, in A's units.
double distance_beyond(const Measure& gradient, double unit);

// DeepSpeed, for one, keeps them where they cannot be seen.
bool has_raw_gradients(const FullRun& run, int64_t step);

}  // namespace traindiff::commands::parity
