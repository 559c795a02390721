#include "compare/layouts/use_matching.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "compare/layouts/conventions.hpp"

namespace traindiff::compare {
namespace {

using Layers = std::vector<LayerPart>;
using Key = std::function<std::string(const LayerPart&)>;

std::string size_key(const LayerPart& part) {
  return std::to_string(View(part.weight->shape, part.ranges).size());
}

// The layer of which `piece` is the weight, or a part of it.
LayerPart layer_with(const Layers& layers, const MapSide& side, const Piece& piece) {
  const auto found = std::find_if(layers.begin(), layers.end(), [&](const LayerPart& layer) {
    return layer.weight->name == piece.name;
  });
  LayerPart part = found != layers.end() ? *found : LayerPart{.weight = side.find(piece.name)};
  const auto before = static_cast<int64_t>(View(part.weight->shape, part.ranges).size());
  part.ranges = piece.ranges;
  part.outputs = part.outputs * static_cast<int64_t>(View(part.weight->shape, part.ranges).size()) /
                 std::max<int64_t>(before, 1);
  return part;
}

class LayerMatcher {
 public:
  LayerMatcher(Layers a, Layers b) : a_(std::move(a)), b_(std::move(b)) {}

  std::vector<LayerPair> match() && {
    if (has_same_names()) {
      pair_in_groups([](const LayerPart& part) { return part.piece().text(); }, true,
                     MatchedBy::kName);
    }
    pair_in_groups(&LayerPart::signature, true);
    pair_fused();
    pair_in_groups(size_key, true);
    // What is left has lost a layer. These pairs only keep the rest from being called missing.
    pair_in_groups(&LayerPart::signature, false);
    return std::move(pairs_);
  }

 private:
  struct Group {
    Layers a;
    Layers b;
  };

  bool has_same_names() const {
    const auto names = [](const Layers& layers) {
      std::set<std::string> found;
      for (const LayerPart& part : layers) found.insert(part.piece().text() + " " + size_key(part));
      return found;
    };
    return names(a_) == names(b_);
  }

  std::map<std::string, Group> take_groups(const Key& key) {
    std::map<std::string, Group> groups;
    for (LayerPart& part : std::exchange(a_, {})) groups[key(part)].a.push_back(std::move(part));
    for (LayerPart& part : std::exchange(b_, {})) groups[key(part)].b.push_back(std::move(part));
    return groups;
  }

  // The rest keep their order, which the next grouping relies on.
  void pair_in_groups(const Key& key, bool only_if_as_many,
                      MatchedBy matched_by = MatchedBy::kOrder) {
    const Layers a = a_;
    const Layers b = b_;
    const size_t known = pairs_.size();
    for (const auto& [name, group] : take_groups(key)) {
      if (only_if_as_many && group.a.size() != group.b.size()) continue;
      for (size_t i = 0; i < std::min(group.a.size(), group.b.size()); ++i) {
        const bool is_ordered = group.a[i].weight->use && group.b[i].weight->use;
        pairs_.push_back(
            {group.a[i], group.b[i], 0, matched_by, group.a.size() > 1 && !is_ordered});
      }
    }
    keep_unpaired(a, b, known);
  }

  void keep_unpaired(const Layers& a, const Layers& b, size_t known) {
    const auto keep = [&](const Layers& all, LayerPart LayerPair::*side, Layers& kept) {
      for (const LayerPart& part : all) {
        const auto has_it = [&](const LayerPair& pair) {
          const std::vector<Piece::Range>& ranges = (pair.*side).ranges;
          return (pair.*side).weight == part.weight && ranges.size() >= part.ranges.size() &&
                 std::equal(part.ranges.begin(), part.ranges.end(), ranges.begin());
        };
        if (std::none_of(pairs_.begin() + static_cast<ptrdiff_t>(known), pairs_.end(), has_it)) {
          kept.push_back(part);
        }
      }
    };
    keep(a, &LayerPair::a, a_);
    keep(b, &LayerPair::b, b_);
  }

  // The parts of `fused` that match the layers from `first` on, or none if they do not add up to
  // it.
  static Layers cut_to_match(const LayerPart& fused, const Layers& separate, size_t first) {
    Layers parts;
    int64_t done = 0;
    for (size_t i = first; i < separate.size() && done + separate[i].outputs <= fused.outputs;
         ++i) {
      const std::optional<LayerPart> part = fused.outputs_from(done, separate[i].outputs);
      if (!part) return {};
      parts.push_back(*part);
      done += part->outputs;
    }
    return done == fused.outputs ? parts : Layers{};
  }

  void pair_fused() {
    const Layers a = a_;
    const Layers b = b_;
    const size_t known = pairs_.size();
    for (const auto& [family, group] : take_groups(&LayerPart::family)) {
      for (size_t i = 0, j = 0; i < group.a.size() && j < group.b.size();) {
        Layers of_a = {group.a[i]};
        Layers of_b = {group.b[j]};
        if (group.a[i].outputs > group.b[j].outputs) of_a = cut_to_match(group.a[i], group.b, j);
        if (group.a[i].outputs < group.b[j].outputs) of_b = cut_to_match(group.b[j], group.a, i);
        if (of_a.empty() || of_b.empty()) break;
        const size_t count = std::max(of_a.size(), of_b.size());
        for (size_t k = 0; k < count; ++k) {
          pairs_.push_back({of_a.size() > 1 ? of_a[k] : group.a[i + k],
                            of_b.size() > 1 ? of_b[k] : group.b[j + k]});
        }
        i += of_b.size();
        j += of_a.size();
      }
    }
    keep_unpaired(a, b, known);
  }

  Layers a_;
  Layers b_;
  std::vector<LayerPair> pairs_;
};

// A bias with no partner, whose twin has one, is added to that twin.
void add_to_twin(TensorMap& map, const MapSide& side, std::vector<Piece> Link::*pieces,
                 const Piece& orphan) {
  const Piece twin{twin_bias(orphan.name), orphan.ranges};
  for (Link& link : map.links) {
    std::vector<Piece>& own = link.*pieces;
    if (own.size() != 1 || own.front() != twin) continue;
    own.insert(side.find(twin.name)->is_trained ? own.end() : own.begin(), orphan);
  }
}

// Such as the biases that only one side could tell from weights, for lack of names and uses.
void pair_last_vectors(TensorMap& map, const MapSide& a, const MapSide& b) {
  std::map<int64_t, std::array<std::vector<std::string>, 2>> by_size;
  for (const NamedShape& x : a.tensors) {
    if (x.shape.size() == 1 && !map.has_a(x.name)) by_size[x.shape[0]][0].push_back(x.name);
  }
  for (const NamedShape& y : b.tensors) {
    if (y.shape.size() == 1 && !map.has_b(y.name)) by_size[y.shape[0]][1].push_back(y.name);
  }
  for (const auto& [size, names] : by_size) {
    for (size_t i = 0; names[0].size() == names[1].size() && i < names[0].size(); ++i) {
      map.links.push_back({{{names[0][i]}}, {{names[1][i]}}, {}, MatchedBy::kOrder});
    }
  }
}

}  // namespace

std::vector<LayerPair> pair_layers(const MapSide& a, const MapSide& b, const TensorMap& given,
                                   const std::vector<Link>& open) {
  Layers of_a = layers_of(a);
  Layers of_b = layers_of(b);
  TensorMap taken = given;
  std::vector<LayerPair> pairs;
  for (const Link& link : open) {
    taken.links.push_back(link);
    pairs.push_back({layer_with(of_a, a, link.a.front()), layer_with(of_b, b, link.b.front()), 0,
                     link.matched_by});
  }
  std::erase_if(of_a, [&](const LayerPart& part) { return taken.has_a(part.weight->name); });
  std::erase_if(of_b, [&](const LayerPart& part) { return taken.has_b(part.weight->name); });
  for (LayerPair& pair : LayerMatcher(std::move(of_a), std::move(of_b)).match())
    pairs.push_back(std::move(pair));
  std::stable_sort(pairs.begin(), pairs.end(),
                   [](const LayerPair& x, const LayerPair& y) { return x.a.weight < y.a.weight; });
  return pairs;
}

TensorMap map_of_pairs(const MapSide& a, const MapSide& b, TensorMap given,
                       const std::vector<LayerPair>& pairs) {
  const Layers of_a = layers_of(a);
  const Layers of_b = layers_of(b);
  std::vector<Link> biases;
  const auto add_biases = [&](const LayerPart& x, const LayerPart& y, const Layout& layout) {
    Link& link = biases.emplace_back(Link{.layout = layout, .matched_by = MatchedBy::kLayer});
    if (const std::optional<Piece> piece = x.bias_piece()) link.a = {*piece};
    if (const std::optional<Piece> piece = y.bias_piece()) link.b = {*piece};
  };
  for (const Link& link : given.links) {
    add_biases(layer_with(of_a, a, link.a.front()), layer_with(of_b, b, link.b.front()), {});
  }
  TensorMap map = std::move(given);
  for (const LayerPair& pair : pairs) {
    const LayerLayout layout = layer_layouts(pair.a, pair.b).at(pair.layout);
    map.links.push_back({{pair.a.piece()}, {pair.b.piece()}, layout.weight, pair.matched_by});
    add_biases(pair.a, pair.b, layout.bias);
  }
  std::erase_if(biases, [&](const Link& link) {
    return (!link.a.empty() && map.has_a(link.a.front().name)) ||
           (!link.b.empty() && map.has_b(link.b.front().name));
  });
  std::copy_if(biases.begin(), biases.end(), std::back_inserter(map.links), [&](const Link& link) {
    return !link.a.empty() && !link.b.empty() &&
           element_count(a.shape_of(link.a.front())) == element_count(b.shape_of(link.b.front()));
  });
  for (const Link& link : biases) {
    if (link.b.empty() && !link.a.empty()) add_to_twin(map, a, &Link::a, link.a.front());
    if (link.a.empty() && !link.b.empty()) add_to_twin(map, b, &Link::b, link.b.front());
  }
  pair_last_vectors(map, a, b);
  sort_links(map, a);
  return map;
}

}  // namespace traindiff::compare
