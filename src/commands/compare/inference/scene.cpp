#include "commands/compare/inference/scene.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"

namespace traindiff::commands::parity::inference {
namespace {

constexpr size_t kMostPairs = 48;
constexpr uint64_t kMostElements = 1U << 22U;  // that one value is judged by
// Unrelated values of one size are 1.4 of their norm apart.
constexpr double kFarthestTwin = 0.7;
// Of a share over its limit: what rounding seldom reaches, and what a sound layer may make of it.
constexpr double kLeastExcess = 0.4;
constexpr double kLargestGrowth = 8;

bool ends_with_path(const std::string& key, const std::string& end) {
  return key == end || key.ends_with("." + end);
}

std::string without_layer(const Node& node) { return node.key.substr(node.layer.size()); }

// The largest over the pairs; negative where the two do not meet at all.
double largest_share(const Pairing& pairing, std::span<const UnitPair> pairs,
                     const std::string& key_in_a, const std::string& key_in_b) {
  std::vector<compare::Gap> gaps;
  uint64_t elements = 0;
  for (const UnitPair& pair : pairs) {
    const Node* in_a = pairing.a.pass_of(pair.a).node(key_in_a);
    const Node* in_b = pairing.b.pass_of(pair.b).node(key_in_b);
    if (in_a == nullptr || in_b == nullptr || !in_a->value || !in_b->value ||
        elements > kMostElements)
      continue;
    if (const auto met = pairing.meet(pair, *in_a->value, *in_b->value, /*may_be_moved=*/true)) {
      gaps.push_back(met->gap);
      elements += met->a.size();
    }
  }
  std::vector<double> norms;
  norms.reserve(gaps.size());
  for (const compare::Gap& gap : gaps) norms.push_back(gap.norm);
  double largest = -1;
  for (const compare::Gap& gap : gaps) largest = std::max(largest, gap.share(median(norms)));
  return largest;
}

std::vector<UnitPair> spread_over(const std::vector<UnitPair>& pairs) {
  std::vector<UnitPair> some;
  const size_t stride = pairs.size() / kMostPairs + 1;
  for (size_t i = pairs.size(); i > 0; i -= std::min(i, stride)) some.push_back(pairs[i - 1]);
  return some;
}

double limit_at(const std::string& key_in_a, const Allowance& allowance, const LayerNoise& noise) {
  const auto own = noise.find(key_in_a);
  return allowance.limit_for(own == noise.end() ? allowance.usual_noise() : own->second);
}

}  // namespace

bool agree_throughout(const Pairing& pairing, const std::string& key_in_a,
                      const std::string& key_in_b, const Allowance& allowance,
                      const LayerNoise& noise) {
  return largest_share(pairing, spread_over(pairing.pairs), key_in_a, key_in_b) <=
         limit_at(key_in_a, allowance, noise);
}

LayerNoise measure_layer_noise(const Pairing& rerun) {
  LayerNoise noise;
  const std::vector<UnitPair> pairs = spread_over(rerun.pairs);
  for (const UnitPair& pair : pairs) {
    for (const Node& node : rerun.a.pass_of(pair.a).nodes) {
      if (node.is_of_layer() && !noise.contains(node.key))
        noise[node.key] = largest_share(rerun, pairs, node.key, node.key);
    }
  }
  return noise;
}

Scene::Scene(const Pairing& pairing, const Measured& symptom, const Allowance& allowance,
             const LayerNoise& noise)
    : pairing_(pairing),
      allowance_(allowance),
      noise_(noise),
      witness_(symptom.pair),
      symptom_(symptom.b->digest),
      anchors_(pass().nodes.size()) {
  std::vector<UnitPair> of_pass;
  std::copy_if(pairing.pairs.begin(), pairing.pairs.end(), std::back_inserter(of_pass),
               [&](const UnitPair& pair) {
                 return pairing.b.all[pair.b].pass == pairing.b.all[witness_.b].pass;
               });
  pairs_ = spread_over(of_pass);
  pairs_.insert(pairs_.begin(), witness_);
  for (const Node& node : pass_of_a().nodes) {
    const std::vector<compare::Slice> slices = node.is_of_layer() && node.value
                                                   ? pairing.a.slices(witness_.a, *node.value)
                                                   : std::vector<compare::Slice>();
    if (slices.empty()) continue;
    const compare::Values values = pairing.a.log->read(*node.value, slices.front());
    sizes_in_a_[node.key] = {slices.front().size(), compare::gap_between(values, values).norm};
  }
  find_anchors();
}

double Scene::share_between(const Node& in_b, const std::string& key_in_a,
                            std::span<const UnitPair> pairs) const {
  return largest_share(pairing_, pairs, key_in_a, in_b.key);
}

bool Scene::agrees(const std::string& key_in_a, double share) const {
  return share >= 0 && share <= limit_at(key_in_a, allowance_, noise_);
}

double Scene::excess_at(size_t node) const {
  return anchors_[node].share / limit_at(anchors_[node].key_in_a, allowance_, noise_);
}

std::optional<size_t> Scene::first_differing(size_t node,
                                             const std::set<std::string>& grafted) const {
  for (const size_t i : region_of(node).nodes) {
    if (anchors_[i].state == State::kDiffers && !grafted.contains(pass().nodes[i].key)) return i;
  }
  return std::nullopt;
}

// A small fault may enter within the limit and leave it only some layers later, or sink below it
// on the way.
size_t Scene::origin_of(size_t node, const std::set<std::string>& grafted) const {
  for (const size_t i : region_of(node).edge) {
    const Node& input = pass().nodes[i];
    if (excess_at(i) > std::max(kLeastExcess, excess_at(node) / kLargestGrowth) &&
        !input.layer.empty() && !grafted.contains(input.key))
      return origin_of(first_differing(i, grafted).value_or(i), grafted);
  }
  return node;
}

// A wrapper, such as an adapter's, puts its own names in front.
std::string Scene::namesake_of(const Node& node) const {
  if (pass_of_a().node(node.key) != nullptr) return node.key;
  std::vector<std::string> found;
  for (const auto& [key, size] : sizes_in_a_) {
    if (pass().node(key) == nullptr &&
        (ends_with_path(key, node.key) || ends_with_path(node.key, key)))
      found.push_back(key);
  }
  const auto longest = std::max_element(
      found.begin(), found.end(),
      [](const auto& left, const auto& right) { return left.size() < right.size(); });
  return longest == found.end() || (found.size() > 1 && longest->size() > node.key.size())
             ? ""
             : *longest;
}

std::string Scene::twin_by_weights(const Node& node) const {
  const note::Module* own = pass().layer(node.layer);
  std::vector<std::string> twins;
  for (const auto& [name, layer] : pass_of_a().layers) {
    if (own != nullptr && compare::have_same_weights(layer, *own, allowance_.epsilon()) == true)
      twins.push_back(name);
  }
  return twins.size() == 1 && !node.layer.empty() ? twins.front() + without_layer(node) : "";
}

std::pair<std::string, double> Scene::nearest_to(const Node& node) const {
  std::pair<std::string, double> best("", kFarthestTwin);
  const std::vector<compare::Slice> slices = pairing_.b.slices(witness_.b, *node.value);
  if (slices.empty()) return best;
  const compare::Values values = pairing_.b.log->read(*node.value, slices.front());
  const double norm = compare::gap_between(values, values).norm;
  std::multimap<double, std::string> by_norm;
  for (const auto& [key, size] : sizes_in_a_) {
    if (size.first == slices.front().size() && size.second > 0)
      by_norm.emplace(std::abs(size.second - norm) / size.second, key);
  }
  // No two values are nearer than their norms are.
  for (auto other = by_norm.begin(); other != by_norm.end() && other->first < best.second;
       ++other) {
    const double share = share_between(node, other->second, {&witness_, 1});
    if (share >= 0 && share < best.second) best = {other->second, share};
  }
  return best;
}

void Scene::settle(size_t node, const std::string& key_in_a) {
  const double share = key_in_a.empty() ? -1 : share_between(pass().nodes[node], key_in_a, pairs_);
  const bool is_alike = agrees(key_in_a, share);
  if (share >= 0 && (is_alike || anchors_[node].state == State::kUnknown))
    anchors_[node] = {is_alike ? State::kAgrees : State::kDiffers, key_in_a, share};
}

// Names and weights say what a value should be. Where they do not, it is what it is nearest to,
// unless another of B's values stands for that.
void Scene::find_anchors() {
  const std::vector<Node>& nodes = pass().nodes;
  std::map<size_t, std::pair<std::string, double>> nearest;
  std::map<Digest, std::pair<double, Digest>>
      claims;  // on A's values: how near, and by which of B's
  const auto claim = [&](const std::string& key_in_a, double share, const Node& node) {
    const Node* in_a = pass_of_a().node(key_in_a);
    if (in_a == nullptr || !in_a->value) return false;
    const auto known = claims.try_emplace(in_a->value->digest, share, node.value->digest).first;
    if (share < known->second.first) known->second = {share, node.value->digest};
    return known->second.second == node.value->digest;
  };
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!nodes[i].is_of_layer() || !nodes[i].value) continue;
    settle(i, namesake_of(nodes[i]));
    if (anchors_[i].state == State::kUnknown) settle(i, twin_by_weights(nodes[i]));
    if (anchors_[i].state == State::kUnknown) {
      const auto [key, share] = nearest[i] = nearest_to(nodes[i]);
      if (agrees(key, share)) settle(i, key);
    }
    if (anchors_[i].state != State::kUnknown) claim(anchors_[i].key_in_a, -1, nodes[i]);
  }
  for (const auto& [i, twin] : nearest) {
    if (anchors_[i].state == State::kUnknown) claim(twin.first, twin.second, nodes[i]);
  }
  for (const auto& [i, twin] : nearest) {
    if (anchors_[i].state == State::kUnknown && claim(twin.first, twin.second, nodes[i]))
      settle(i, twin.first);
  }
}

Scene::Region Scene::region_of(size_t node) const {
  const std::vector<Node>& nodes = pass().nodes;
  Region region;
  for (std::set<size_t> waiting = {node}; !waiting.empty();) {
    const size_t i = waiting.extract(std::prev(waiting.end())).value();
    const bool is_edge = i != node && anchors_[i].state == State::kAgrees;
    (is_edge ? region.edge : region.nodes).push_back(i);
    if (is_edge) continue;
    waiting.insert(nodes[i].sources.begin(), nodes[i].sources.end());
    // Its maker was not seen, as where a value has been through NumPy or a native kernel.
    for (size_t earlier = i; nodes[i].sources.empty() && nodes[i].is_of_layer() && earlier-- > 0;) {
      if (!nodes[earlier].is_of_layer()) continue;
      waiting.insert(earlier);
      break;
    }
  }
  std::reverse(region.nodes.begin(), region.nodes.end());
  std::reverse(region.edge.begin(), region.edge.end());
  return region;
}

std::optional<size_t> Scene::first_wrong(const std::set<std::string>& grafted) const {
  const std::vector<Node>& nodes = pass().nodes;
  const auto last_where = [&](const auto& suits) {
    return std::find_if(nodes.rbegin(), nodes.rend(), suits);
  };
  auto end = last_where([&](const Node& it) {
    return it.role != Node::Role::kAfter && it.value && it.value->digest == symptom_;
  });
  if (end == nodes.rend()) end = last_where([](const Node& it) { return it.is_of_layer(); });
  if (end == nodes.rend()) return std::nullopt;
  const size_t last = nodes.rend() - end - 1;
  if (const std::optional<size_t> first = first_differing(last, grafted))
    return origin_of(*first, grafted);
  // An output has a limit of its own, and may be beyond it where its layer barely agrees.
  const size_t origin = origin_of(last, grafted);
  return origin != last && anchors_[origin].state == State::kDiffers ? std::optional(origin)
                                                                     : std::nullopt;
}

bool are_siblings(const std::string& key, const std::string& other) {
  const auto without_digits = [](std::string text) {
    text.resize(std::min(text.size(), text.find('#')));
    std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
    return text;
  };
  return without_digits(key) == without_digits(other);
}

}  // namespace traindiff::commands::parity::inference
