#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/layouts/tensor_map.hpp"

// Parameters as layers: a weight, with the roles of its axes, and perhaps a bias.
namespace traindiff::compare {

// A whole layer, one of a stack, or some of the outputs of a fused one.
struct LayerPart {
  const NamedShape* weight = nullptr;
  const NamedShape* bias = nullptr;
  std::vector<Piece::Range> ranges;
  std::string axes;    // one letter for each axis of `weight`; "" where the roles are unknown
  std::string family;  // all that says what it is, but for its number of outputs
  int64_t inputs = 0;
  int64_t outputs = 0;
  // The channels of a convolution whose flattened output it takes, or whose input it makes.
  int64_t channels_before = 0;
  int64_t channels_after = 0;
  bool channels_last = false;  // in those convolutions

  Piece piece() const { return {weight->name, ranges}; }
  // The part of the bias that belongs to those ranges.
  std::optional<Piece> bias_piece() const;
  // The next `count` outputs after the first `skipped`, if the shape can be cut there.
  std::optional<LayerPart> outputs_from(int64_t skipped, int64_t count) const;
  std::string signature() const { return family + " to " + std::to_string(outputs); }
};

// In the order of use, but with projections and gates in the order in which they are fused.
std::vector<LayerPart> layers_of(const MapSide& side);

// A way in which the weight and the bias of B's layer may be those of A's.
struct LayerLayout {
  Layout weight;
  Layout bias;
};

// The likeliest first. There are several only where the roles of the axes leave it open.
std::vector<LayerLayout> layer_layouts(const LayerPart& a, const LayerPart& b);

}  // namespace traindiff::compare
