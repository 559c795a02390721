#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compare/layouts/view.hpp"
#include "result/report.hpp"

namespace traindiff::compare {

// How a parameter is first used.
struct Use {
  enum Op : uint8_t { kOther, kDense, kConvolution, kEmbedding, kAddition };

  Op op = kOther;
  // A letter for each axis: input, output, spatial, flipped spatial, or 1 for one element.
  std::string axes;
  bool channels_last = false;
  // For layers stacked on the first axis, which `axes` leaves out: what tells their loop from
  // others.
  std::optional<int64_t> loop;
};

struct NamedShape {
  std::string name;
  Shape shape;
  std::optional<Use> use;
  bool is_trained = true;
};

// The tensors of one side, in the order of their use where that is known.
struct MapSide {
  std::vector<NamedShape> tensors;
  std::function<Values(const std::string& name)> read;

  // Null if there is none.
  const NamedShape* find(const std::string& name) const;
  Shape shape_of(const Piece& piece) const;
};

// What a pairing rests on.
enum class MatchedBy : uint8_t { kValue, kOrder, kName, kLayer, kShape, kTie, kMap };

constexpr auto spellings(MatchedBy) {
  return std::array{"value", "order", "name", "layer", "shape", "tied", "map"};
}

// Says that the pieces of B, laid out anew, are the values of the pieces of A. Several pieces of
// one side add up, as the two biases of a PyTorch LSTM do; the first is the one that is trained.
struct Link {
  std::vector<Piece> a;
  std::vector<Piece> b;
  Layout layout;
  MatchedBy matched_by = MatchedBy::kMap;
};

struct TensorMap {
  std::vector<Link> links;
  std::set<std::string> left_out_a;  // on purpose
  std::set<std::string> left_out_b;
  Findings ambiguities;

  // Whether the map says anything of that tensor.
  bool has_a(const std::string& name) const;
  bool has_b(const std::string& name) const;
};

// The tensors that are not wholly in the map.
std::vector<std::string> unmapped(const TensorMap& map, const MapSide& side,
                                  std::vector<Piece> Link::*pieces);

// In the order of side A.
void sort_links(TensorMap& map, const MapSide& a);

// "a + b".
std::string pieces_text(const std::vector<Piece>& pieces);

void list_left_out(const TensorMap& map, Report& report);

// One screen shows a few links, of different layouts.
ResultTable map_table(const TensorMap& map);

// "encoder.fc" for "encoder.fc.weight", and "weight".
std::string parent_of(const std::string& name);
std::string leaf_of(const std::string& name);

}  // namespace traindiff::compare
