#pragma once

#include <vector>

#include "compare/layouts/layers.hpp"

namespace traindiff::compare {

// Two layers that are taken for the same. It points into the two sides.
struct LayerPair {
  LayerPart a;
  LayerPart b;
  size_t layout = 0;  // among layer_layouts(a, b)
  MatchedBy matched_by = MatchedBy::kOrder;
  bool is_guess = false;  // one of several alike, and their order of use is not known
};

// Pairs the layers that `given` says nothing of, by kind, shape and order of use, and cuts fused
// layers to match separate ones. The `open` links, which lack only a layout, become pairs too.
std::vector<LayerPair> pair_layers(const MapSide& a, const MapSide& b, const TensorMap& given,
                                   const std::vector<Link>& open);

// `given` with the pairs, and with the biases of all linked layers.
TensorMap map_of_pairs(const MapSide& a, const MapSide& b, TensorMap given,
                       const std::vector<LayerPair>& pairs);

}  // namespace traindiff::compare
