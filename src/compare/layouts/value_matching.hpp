#pragma once

#include "compare/layouts/tensor_map.hpp"

namespace traindiff::compare {

// Links the tensors that `map` lacks wherever their values are nearly the same in some layout,
// whole or as equal parts of a fused tensor. Constant tensors say nothing of who they are, and are
// left. A tensor that is about as near to two others is an ambiguity.
void match_by_value(const MapSide& a, const MapSide& b, TensorMap& map);

// Gives `link` the layout in which its values are nearest; false if they are unrelated in all.
bool find_layout_by_value(const MapSide& a, const MapSide& b, Link& link);

// The sum of the pieces, in the layout.
Values read_pieces(const MapSide& side, const std::vector<Piece>& pieces,
                   const Layout& layout = {});

}  // namespace traindiff::compare
