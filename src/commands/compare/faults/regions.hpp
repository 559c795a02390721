#pragma once

#include <map>

#include "commands/compare/faults/fault.hpp"

namespace traindiff::commands::parity {

// The values of layers that both sides have are anchors. They cut each side's graph into regions.
class Regions {
 public:
  explicit Regions(const Scene& scene);

  // Their tracks, in the order of A's forward pass.
  const TrackNumbers& anchors() const { return anchors_; }
  // Empty where that side's graph lacks it.
  Ops node_of(Side side, size_t anchor) const;
  Ops losses(Side side) const { return trace(side).with_role(note::Op::Role::kLoss); }
  // The anchors and losses that the values of an anchor reach first.
  Ops next_after(Side side, size_t anchor) const;
  TrackNumbers anchors_at(const Op& in_b) const;

  // The ops between the anchors before and these ends.
  Ops region(Side side, const Ops& ends) const;
  // Those of them that follow the last results that the other side has too.
  Ops suspects(Side side, const Ops& ends) const;

  const Measure& gradient(size_t anchor) const;

  // What the region gives in the backward pass, and its buffers. Where the gradient of an anchor
  // cannot be replaced, that takes in the region before.
  void add_backward_results(const Ops& ends_in_b, Points& points) const;

  // A's name for a module of B's, or that name where none is known.
  std::string name_in_a(const std::string& module) const;

 private:
  const Trace& trace(Side side) const { return side == Side::kA ? scene_.a : scene_.b; }
  bool is_anchor(Side side, const Op& op) const;

  const Scene& scene_;
  TrackNumbers anchors_;
  std::array<std::multimap<std::string, size_t>, 2> by_name_;
  mutable std::map<size_t, Measure> gradients_;
};

// Flax keeps a layer's statistics in another collection than its parameters, under the same path.
bool is_buffer_of(const std::string& buffer, const std::string& module);

}  // namespace traindiff::commands::parity
