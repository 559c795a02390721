#include "commands/compare/model_map.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "commands/compare/frozen.hpp"
#include "compare/layouts/conventions.hpp"
#include "compare/layouts/value_matching.hpp"

namespace traindiff::commands::parity {
namespace {

size_t shared_last_parts(const std::string& one, const std::string& other) {
  const std::vector<std::string> x = split(one, '.');
  const std::vector<std::string> y = split(other, '.');
  return std::mismatch(x.rbegin(), x.rend(), y.rbegin(), y.rend()).first - x.rbegin();
}

bool is_statistic(const std::string& name) {
  const std::string role = compare::usual_role(compare::leaf_of(name));
  return role == "mean" || role == "variance";
}

bool are_alike(const compare::NamedShape& x, const compare::NamedShape& y) {
  const std::string role = compare::usual_role(compare::leaf_of(x.name));
  return element_count(x.shape) == element_count(y.shape) &&
         (role.empty() ? compare::leaf_of(x.name) == compare::leaf_of(y.name)
                       : role == compare::usual_role(compare::leaf_of(y.name)));
}

}  // namespace

ModelMap::Side ModelMap::side_of(const FullRun& run, const FullRun& other) {
  Side side{starting_side(run, Kind::kParameter), starting_side(run, Kind::kBuffer)};
  for (const auto& tie : run.recording().notes<note::Tied>()) side.tied.insert(tie.name);
  side.both = side.parameters;
  side.both.tensors.insert(side.both.tensors.end(), side.buffers.tensors.begin(),
                           side.buffers.tensors.end());
  // Such as an average of the weights: with no use, only its name could say what it is.
  std::vector<compare::NamedShape>& tensors = side.parameters.tensors;
  const bool knows_uses = !tensors.empty() && tensors.front().use;
  std::erase_if(tensors, [&](const compare::NamedShape& tensor) {
    const std::optional<compare::Values> gradient =
        tensor.use ? std::nullopt : run.read(1, Kind::kGradient, tensor.name);
    const bool is_unused = knows_uses && !tensor.use &&
                           (!gradient || compare::norm(*gradient) == 0) &&
                           !other.find(0, Kind::kParameter, tensor.name);
    if (is_unused) side.unused.push_back(tensor);
    return is_unused;
  });
  return side;
}

ModelMap::ModelMap(const FullRun& a, const FullRun& b, const compare::MapFile& file, bool by_value)
    : a_(side_of(a, b)), b_(side_of(b, a)) {
  std::vector<compare::Link> without_layout;
  given_ = file.resolve(a_.both, b_.both, without_layout);
  const auto is_of_layers = [&](const compare::Link& link) {
    return a_.parameters.find(link.a.front().name) != nullptr &&
           b_.parameters.find(link.b.front().name) != nullptr;
  };
  std::vector<compare::Link> withheld = link_withheld(a, b).value();
  for (compare::Link& link : withheld) {
    if (!given_.has_a(link.a.front().name) && !given_.has_b(link.b.front().name))
      given_.links.push_back(std::move(link));
  }
  std::vector<compare::Link> open;
  for (compare::Link& link : without_layout) {
    const bool is_found = by_value && compare::find_layout_by_value(a_.both, b_.both, link);
    const bool is_open =
        !is_found && is_of_layers(link) && link.a.size() == 1 && link.b.size() == 1;
    (is_open ? open : given_.links).push_back(std::move(link));
  }
  std::erase_if(given_.links, [&](const compare::Link& link) {
    if (!is_of_layers(link)) given_buffers_.push_back(link);
    return !is_of_layers(link);
  });
  if (by_value) {
    const auto first_open = static_cast<ptrdiff_t>(given_.links.size());
    given_.links.insert(given_.links.end(), open.begin(), open.end());
    compare::match_by_value(a_.parameters, b_.parameters, given_);
    given_.links.erase(given_.links.begin() + first_open,
                       given_.links.begin() + first_open + static_cast<ptrdiff_t>(open.size()));
  }
  pairs = compare::pair_layers(a_.parameters, b_.parameters, given_, open);
}

compare::TensorMap ModelMap::map_with(const std::vector<compare::LayerPair>& other_pairs) const {
  compare::TensorMap map = compare::map_of_pairs(a_.parameters, b_.parameters, given_, other_pairs);
  map.links.insert(map.links.end(), given_buffers_.begin(), given_buffers_.end());
  pair_buffers(map);
  pair_untied(map);
  compare::sort_links(map, a_.both);
  return map;
}

// Where A uses one tensor in two places and B has two, both stand for A's.
void ModelMap::pair_untied(compare::TensorMap& map) const {
  for (const compare::NamedShape& lone : b_.parameters.tensors) {
    if (map.has_b(lone.name) || !lone.is_trained) continue;
    for (compare::Link link : map.links) {
      const std::string& name = link.a.front().name;
      const compare::NamedShape* tied = a_.parameters.find(name);
      if (tied == nullptr || !link.a.front().ranges.empty() || lone.shape.size() < 2 ||
          element_count(tied->shape) != element_count(lone.shape))
        continue;
      const bool is_known = a_.tied.contains(name);
      link = {{{name}}, {{lone.name}}, {}, compare::MatchedBy::kTie};
      if (!compare::find_layout_by_value(a_.both, b_.both, link) && !is_known) continue;
      map.links.push_back(std::move(link));
      break;
    }
  }
}

// Flax keeps a layer's statistics in another collection than its parameters, under the same path.
void ModelMap::pair_buffers(compare::TensorMap& map) const {
  const auto pair_by = [&](compare::MatchedBy matched_by, const auto& score) {
    for (const compare::NamedShape& x : a_.buffers.tensors) {
      const compare::NamedShape* best = nullptr;
      size_t best_score = 0;
      for (const compare::NamedShape& y : b_.buffers.tensors) {
        const size_t own =
            are_alike(x, y) && !map.has_a(x.name) && !map.has_b(y.name) ? score(x, y) : 0;
        if (own > best_score ||
            (own > 0 && own == best_score && y.name.size() < best->name.size())) {
          best = &y;
          best_score = own;
        }
      }
      if (best == nullptr) continue;
      compare::Link link{{{x.name}}, {{best->name}}, {}, matched_by};
      compare::find_layout_by_value(a_.both, b_.both, link);
      map.links.push_back(std::move(link));
    }
  };
  std::map<std::string, std::string> layers;
  for (const compare::Link& link : map.links)
    layers.emplace(compare::parent_of(link.a.front().name),
                   compare::parent_of(link.b.front().name));
  pair_by(compare::MatchedBy::kLayer,
          [&](const compare::NamedShape& x, const compare::NamedShape& y) -> size_t {
            const auto layer = layers.find(compare::parent_of(x.name));
            if (layer == layers.end() || !is_statistic(x.name)) return 0;
            return shared_last_parts(layer->second, compare::parent_of(y.name));
          });
  pair_by(compare::MatchedBy::kName,
          [](const compare::NamedShape& x, const compare::NamedShape& y) -> size_t {
            return x.name == y.name;
          });
  pair_by(compare::MatchedBy::kOrder,
          [](const compare::NamedShape& x, const compare::NamedShape&) -> size_t {
            return is_statistic(x.name);
          });
}

std::vector<ModelMap::Lone> ModelMap::lone_tensors(const compare::TensorMap& map) const {
  std::vector<Lone> found;
  for (const bool is_in_a : {true, false}) {
    const Side& side = is_in_a ? a_ : b_;
    for (const std::string& name :
         compare::unmapped(map, side.both, is_in_a ? &compare::Link::a : &compare::Link::b)) {
      const compare::NamedShape& tensor = *side.both.find(name);
      const bool is_buffer = side.buffers.find(name) != nullptr;
      const bool matters = is_buffer ? is_statistic(name) : side.parameters.find(name) != nullptr;
      if (is_buffer && compare::is_counter(name)) continue;
      found.push_back({is_in_a, is_buffer ? Kind::kBuffer : Kind::kParameter, tensor,
                       matters && tensor.is_trained});
    }
  }
  return found;
}

}  // namespace traindiff::commands::parity
