#include "commands/compare/doubts.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "commands/compare/inputs.hpp"
#include "compare/layouts/conventions.hpp"
#include "compare/layouts/layout_search.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr double kCoarse = 0.02;
constexpr size_t kMostSiblings = 4;

using Pairs = std::vector<compare::LayerPair>;
using Group = std::vector<size_t>;

// The place of the last link within `layer`, which may be a whole attention block.
size_t place_of(const compare::TensorMap& map, const std::string& layer) {
  size_t place = 0;
  for (size_t i = 0; i < map.links.size(); ++i) {
    const std::string& name = map.links[i].a.front().name;
    if (name.starts_with(layer + ".") && (place == 0 || place + 1 == i)) place = i;
  }
  return place;
}

size_t place_of(const compare::TensorMap& map, const compare::LayerPair& pair) {
  return std::find_if(map.links.begin(), map.links.end(),
                      [&](const compare::Link& link) { return link.a.front() == pair.a.piece(); }) -
         map.links.begin();
}

std::string input_name(const compare::LayerPart& part) {
  return compare::parent_of(part.weight->name) + std::string(kInputSuffix);
}

bool can_trade(const compare::LayerPair& x, const compare::LayerPair& y) {
  return x.matched_by == compare::MatchedBy::kOrder && y.matched_by == compare::MatchedBy::kOrder &&
         x.a.signature() == y.a.signature() && x.b.signature() == y.b.signature();
}

// Like layers that read one input, such as two branches or the parts of a fused layer. Their
// outputs agree however they are paired, and only a later layer shows a mistake.
std::vector<Group> sibling_groups(const Study& study, const Pairs& pairs) {
  const auto share_input = [](const FullRun& run, const compare::LayerPart& x,
                              const compare::LayerPart& y) {
    const std::optional<Digest> input = run.digest(1, Kind::kActivation, input_name(x));
    return (x.weight == y.weight && !(x.weight->use && x.weight->use->loop)) ||
           (compare::parent_of(x.weight->name) != compare::parent_of(y.weight->name) && input &&
            input == run.digest(1, Kind::kActivation, input_name(y)));
  };
  const auto is_named = [](const compare::LayerPart& part) {
    return compare::place_in_fused(part.weight->name) ||
           (!part.ranges.empty() && part.axes.find('o') != std::string::npos);
  };
  std::vector<Group> groups;
  std::vector<bool> is_grouped(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (is_grouped[i] || (is_named(pairs[i].a) && is_named(pairs[i].b))) continue;
    Group group = {i};
    for (size_t j = i + 1; j < pairs.size(); ++j) {
      if (can_trade(pairs[i], pairs[j]) && (share_input(study.a, pairs[i].a, pairs[j].a) ||
                                            share_input(study.b, pairs[i].b, pairs[j].b))) {
        group.push_back(j);
        is_grouped[j] = true;
      }
    }
    if (group.size() > 1 && group.size() <= kMostSiblings) groups.push_back(std::move(group));
  }
  return groups;
}

bool reads_same_values(const Study& study, const compare::LayerPart& in_a,
                       const compare::LayerPart& in_b) {
  const std::optional<compare::Values> x = study.a.read(1, Kind::kActivation, input_name(in_a));
  const std::optional<compare::Values> y = study.b.read(1, Kind::kActivation, input_name(in_b));
  if (!x || !y) return false;
  const auto found =
      compare::nearest_layout(*x, study.a.find(1, Kind::kActivation, input_name(in_a))->shape, *y,
                              study.b.find(1, Kind::kActivation, input_name(in_b))->shape);
  return found && found->distance < kCoarse;
}

}  // namespace

Fit::Fit(const Study& study, bool has_same_draws) {
  std::map<Role, std::pair<double, double>> squares;
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    const Track& track = study.tracks.all[i];
    const Measure& measure = study.measure({1, i});
    if (!measure.is_present || track.is_evidence ||
        (!has_same_draws && follows_random_op(study, track)))
      continue;
    // A constant factor is not a matter of the map.
    squares[track.role].first +=
        std::pow(measure.residual / std::max(std::abs(measure.factor), 1e-9), 2);
    squares[track.role].second += std::pow(measure.norm, 2);
    // Sound ports differ in what they hand to a layer, and at masked positions.
    if (track.role != Role::kLayerOutput || first_bad_layer) continue;
    const size_t place = place_of(study.map, layer_of(track.name));
    if (measure.relative() <= kCoarse) {
      good_layers.push_back(place);
    } else if (measure.agreeing < 0.1 && study.judgement.at({1, i}).grade != Grade::kExcused) {
      first_bad_layer = place;
      first_bad_name = layer_of(track.name);
    }
  }
  const auto [apart, whole] =
      squares[squares.contains(Role::kGradient) ? Role::kGradient : Role::kUpdate];
  gradient_gap = apart == 0 ? 0 : std::sqrt(apart / whole);
}

bool Fit::is_good() const { return gradient_gap <= kCoarse && !first_bad_layer; }

bool Fit::is_better_than(const Fit& other) const {
  return is_good() || (other.first_bad_layer && good_layers.size() > other.good_layers.size());
}

std::vector<Pairs> other_pairings(const Study& study, const Fit& fit, const Pairs& pairs) {
  // Whether the layer at `last` is used before the first bad one, with no good one in between.
  const auto is_suspect = [&](size_t first, size_t last) {
    const size_t from = place_of(study.map, pairs[first]);
    const size_t to = place_of(study.map, pairs[last]);
    const auto later = std::count_if(fit.good_layers.begin(), fit.good_layers.end(),
                                     [&](size_t place) { return place > to + 1; });
    return (!fit.first_bad_layer || from <= *fit.first_bad_layer) && later == 0;
  };
  std::vector<Pairs> others;
  Pairs all_changed = pairs;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const size_t count = compare::layer_layouts(pairs[i].a, pairs[i].b).size();
    for (size_t step = 1; step < count && is_suspect(i, i); ++step) {
      others.push_back(pairs);
      others.back()[i].layout = (pairs[i].layout + step) % count;
      all_changed[i].layout = (pairs[i].layout + 1) % count;
    }
  }
  // With no layer's values to go by, one wrong guess hides the mending of another.
  if (others.size() > 1 && !fit.first_bad_layer)
    others.insert(others.begin(), std::move(all_changed));

  // Repeated blocks are written once, so all groups of one kind change together.
  const std::vector<Group> groups = sibling_groups(study, pairs);
  std::set<std::pair<std::string, size_t>> kinds;
  for (const Group& group : groups) {
    const std::pair kind(pairs[group.front()].a.signature(), group.size());
    if (!is_suspect(group.front(), group.back()) || !kinds.insert(kind).second) continue;
    Group order(group.size());
    std::iota(order.begin(), order.end(), 0);
    while (std::next_permutation(order.begin(), order.end())) {
      Pairs& other = others.emplace_back(pairs);
      for (const Group& each : groups) {
        if (each < group || std::pair(pairs[each.front()].a.signature(), each.size()) != kind)
          continue;
        for (size_t k = 0; k < each.size(); ++k) other[each[k]].b = pairs[each[order[k]]].b;
      }
    }
  }

  // Branches that the two sides compute in another order.
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (compare::parent_of(pairs[i].a.weight->name) != fit.first_bad_name ||
        reads_same_values(study, pairs[i].a, pairs[i].b))
      continue;
    for (size_t j = 0; j < pairs.size(); ++j) {
      if (j == i || !can_trade(pairs[i], pairs[j]) ||
          !reads_same_values(study, pairs[i].a, pairs[j].b))
        continue;
      Pairs other = pairs;
      std::swap(other[i].b, other[j].b);
      others.insert(others.begin(), std::move(other));
      break;
    }
  }
  return others;
}

}  // namespace traindiff::commands::parity
