// Pairs the layers' values in the traced steps, over the whole global batch.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "commands/compare/joining.hpp"
#include "commands/compare/tracks.hpp"
#include "compare/layouts/layout_search.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr double kSameValues = 0.02;
constexpr int kMostKeysToOrder = 6;

using LinkSet = std::set<size_t>;

// A layer, and whether it is its input.
using Edge = std::pair<std::string, bool>;

// What one side has stored of its layers in one step.
struct Calls {
  std::map<Edge, std::vector<Parts>> by_edge;
  std::vector<std::pair<Edge, size_t>> order;  // of the forward pass
};

// A native program leaves no notes of them, only names.
std::vector<note::LayerValue> layer_values_of(const FullRun& run) {
  std::vector<note::LayerValue> values = run.recording().notes<note::LayerValue>();
  if (run.takes_values()) return values;
  for (const Declaration& tensor : run.tensors(1, Kind::kActivation)) {
    if (tensor.name.find('@') != std::string::npos) continue;
    for (const int rank : run.rank_numbers())
      values.push_back({1, rank, rank, 0, layer_of(tensor.name), tensor.name, ""});
  }
  return values;
}

std::map<int64_t, Calls> calls_by_step(const FullRun& run) {
  std::map<int64_t, std::map<Edge, Parts>> parts;
  std::map<int64_t, Calls> steps;
  for (const note::LayerValue& value : layer_values_of(run)) {
    const Edge edge(value.layer, value.name.ends_with(kInputSuffix));
    Parts& own = parts[value.step][edge];
    steps[value.step].order.emplace_back(edge, own.size());
    own.push_back(
        {static_cast<int>(value.rank), value.member, value.micro_batch, value.name, value.key});
  }
  for (auto& [step, edges] : parts) {
    for (auto& [edge, own] : edges)
      steps[step].by_edge[edge] =
          by_call(stored_parts(run, step, Kind::kActivation, std::move(own)));
  }
  return steps;
}

// The links of the parameters within each layer whose values were seen.
std::map<std::string, LinkSet> links_by_layer(const FullRun& run, const Calls& calls,
                                              const compare::TensorMap& map,
                                              std::vector<compare::Piece> compare::Link::*side) {
  std::map<std::string, LinkSet> layers;
  for (const auto& [edge, parts] : calls.by_edge) layers.emplace(edge.first, LinkSet{});
  for (size_t i = 0; i < map.links.size(); ++i) {
    const std::string& name = (map.links[i].*side).front().name;
    if (!run.find(0, Kind::kParameter, name) || map.links[i].matched_by == compare::MatchedBy::kTie)
      continue;
    for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      if (const auto layer = layers.find(name.substr(0, dot)); layer != layers.end())
        layer->second.insert(i);
    }
  }
  return layers;
}

struct Partner {
  std::string name;
  bool is_block = false;  // it has paired layers within
};

// Layers are the same if their parameters are. Blocks of layers need not begin and end at the same
// ops, so they must have one name too.
std::map<std::string, Partner> pair_layers(const std::map<std::string, LinkSet>& of_a,
                                           const std::map<std::string, LinkSet>& of_b) {
  std::map<LinkSet, std::string> innermost_in_b;
  for (const auto& [layer, links] : of_b) innermost_in_b[links] = layer;
  std::map<std::string, Partner> paired;
  for (const auto& [layer, links] : of_a) {
    const auto namesake = of_b.find(layer);
    // A head whose weight is tied has no parameter under its own name.
    if (namesake != of_b.end() &&
        (namesake->second == links || links.empty() || namesake->second.empty())) {
      paired[layer] = {layer};
    } else if (!links.empty() && innermost_in_b.contains(links)) {
      paired[layer] = {innermost_in_b[links]};
    }
  }
  for (auto& [layer, partner] : paired) {
    const auto inner = paired.lower_bound(layer + ".");
    partner.is_block = inner != paired.end() && inner->first.starts_with(layer + ".");
  }
  std::erase_if(paired, [](const auto& each) {
    return each.second.is_block && each.first != each.second.name;
  });
  return paired;
}

Parts all_of(const std::vector<Parts>& calls) {
  Parts parts;
  for (const Parts& call : calls) parts.insert(parts.end(), call.begin(), call.end());
  std::stable_sort(parts.begin(), parts.end(), [](const Part& x, const Part& y) {
    return std::tie(x.micro_batch, x.rank, x.member) < std::tie(y.micro_batch, y.rank, y.member);
  });
  return parts;
}

class StepPairing {
 public:
  StepPairing(const FullRun& a, const FullRun& b, int64_t step) : a_(a), b_(b), step_(step) {}

  void add(const Calls& of_a, const Calls& of_b, const compare::TensorMap& map, Tracks& tracks) {
    find_candidates(of_a, of_b,
                    pair_layers(links_by_layer(a_, of_a, map, &compare::Link::a),
                                links_by_layer(b_, of_b, map, &compare::Link::b)));
    find_order();
    if (!order_.empty()) tracks.example_orders[step_] = order_;
    if (std::is_sorted(order_.begin(), order_.end())) order_.clear();
    for (Candidate& candidate : candidates_) {
      if (join(candidate)) tracks.all.push_back(std::move(candidate.track));
    }
  }

 private:
  struct Candidate {
    Track track;
    Parts a;
    Parts b;
  };

  void find_candidates(const Calls& of_a, const Calls& of_b,
                       const std::map<std::string, Partner>& layers) {
    for (const auto& [edge, call] : of_a.order) {
      const auto& [layer, is_input] = edge;
      const auto partner = layers.find(layer);
      if (partner == layers.end() || (partner->second.is_block && is_input)) continue;
      const auto found = of_b.by_edge.find({partner->second.name, is_input});
      if (found == of_b.by_edge.end()) continue;
      const std::vector<Parts>& x = of_a.by_edge.at(edge);
      const std::vector<Parts>& y = found->second;
      // One side may run a layer on chunks, or on several micro-batches before one backward pass.
      const bool is_call_by_call =
          x.size() == y.size() || !(a_.takes_values() && b_.takes_values());
      if (call >= (is_call_by_call ? std::min(x.size(), y.size()) : 1) || x.empty() || y.empty())
        continue;
      Track track{.role = is_input ? Role::kLayerInput : Role::kLayerOutput,
                  .name = call == 0 ? layer : layer + "#" + std::to_string(call + 1),
                  .frame = step_,
                  .stored_in = {step_, step_},
                  .layers = {layer, partner->second.name},
                  .is_evidence = step_ > 1 || partner->second.is_block};
      candidates_.push_back({std::move(track), is_call_by_call ? x[call] : all_of(x),
                             is_call_by_call ? y[call] : all_of(y)});
    }
  }

  std::optional<compare::Values> read(const FullRun& run, const Assembly& assembly) const {
    return run.read(step_, Kind::kActivation, assembly);
  }

  void find_order() {
    for (size_t i = 0; i < candidates_.size() && i < kMostKeysToOrder; ++i) {
      for (Join x : ways_to_join(candidates_[i].a)) {
        for (Join y : ways_to_join(candidates_[i].b)) {
          if (x.axis + y.axis > 0 || x.assembly.shape.front() != y.assembly.shape.front()) continue;
          pad_alike(x.assembly, y.assembly);
          const auto of_a = read(a_, x.assembly);
          const auto of_b = read(b_, y.assembly);
          const auto order =
              of_a && of_b ? order_of_examples(*of_a, x.assembly, *of_b, y.assembly) : std::nullopt;
          if (order) return void(order_ = *order);
        }
      }
    }
  }

  // Past a gross fault values say nothing of the layout, so the last of as many axes stands.
  compare::Layout usual_layout(const Shape& from, const Shape& to) const {
    const std::vector<compare::Layout> layouts = compare::axis_layouts(from, to);
    const auto usual = layouts_.find(from.size());
    if (usual != layouts_.end() && std::count(layouts.begin(), layouts.end(), usual->second) > 0)
      return usual->second;
    return layouts.empty() ? compare::Layout() : layouts.front();
  }

  // The distance in the layout that it gives the track.
  double lay_out(Track& track) {
    const auto& [x, y] = *track.joined;
    const std::optional<compare::Values> of_a = read_track(a_, Side::kA, track, step_);
    const std::optional<compare::Values> of_b = read_track(b_, Side::kB, track, step_);
    if (!of_a || !of_b) return HUGE_VAL;
    if (compare::relative_distance(*of_a, *of_b) < kSameValues) return 0;
    if (track.is_shared) return compare::relative_distance(*of_a, *of_b);
    const auto found = compare::nearest_layout(*of_a, x.shape, *of_b, y.shape);
    track.link.layout = found ? found->layout : usual_layout(y.shape, x.shape);
    if (found && found->distance < kSameValues) layouts_[y.shape.size()] = found->layout;
    return found ? found->distance : 1;
  }

  static Track with(Track track, std::array<Assembly, 2> joined) {
    const auto& [x, y] = joined;
    track.link = {{{x.shares.front().name}}, {{y.shares.front().name}}};
    track.shape = x.shape;
    track.epsilon = std::max(compare::epsilon_of(x.dtype), compare::epsilon_of(y.dtype));
    track.is_evidence |= !encoding_of(x.dtype).is_float() || !encoding_of(y.dtype).is_float();
    if (x.grid == y.grid) {
      std::vector<bool> is_shared = x.coverage();
      const std::vector<bool> in_b = y.coverage();
      std::transform(in_b.begin(), in_b.end(), is_shared.begin(), is_shared.begin(),
                     std::logical_and());
      if (std::find(is_shared.begin(), is_shared.end(), false) != is_shared.end()) {
        track.is_shared = std::make_shared<const std::vector<bool>>(std::move(is_shared));
        track.is_evidence = true;
      }
    }
    track.joined = std::make_shared<const std::array<Assembly, 2>>(std::move(joined));
    return track;
  }

  bool join(Candidate& candidate) {
    std::optional<std::pair<double, Track>> best;
    const std::vector<Join> ways_of_a = ways_to_join(candidate.a);
    const std::vector<Join> ways_of_b = ways_to_join(candidate.b);
    for (const bool pads : {false, true}) {
      for (size_t i = 0; i < ways_of_a.size() * ways_of_b.size(); ++i) {
        if (best && best->first < kSameValues) break;
        Join x = ways_of_a[i / ways_of_b.size()];
        Join y = ways_of_b[i % ways_of_b.size()];
        const bool is_as_large = element_count(x.assembly.shape) == element_count(y.assembly.shape);
        if (pads ? is_as_large || !pad_alike(x.assembly, y.assembly) : !is_as_large) continue;
        reorder(y.assembly, y.axis, order_);
        Track track = with(candidate.track, {std::move(x.assembly), std::move(y.assembly)});
        const double distance = lay_out(track);
        if (distance < (best ? std::min(best->first, compare::Fingerprint::kRelated) : HUGE_VAL))
          best = {distance, std::move(track)};
      }
    }
    if (best) candidate.track = std::move(best->second);
    if (best || candidate.a.size() + candidate.b.size() > 2) return best.has_value();
    // Another size of a picture is a difference. Other first extents are parts of the batch.
    const Shape& x = candidate.a.front().shape;
    const Shape& y = candidate.b.front().shape;
    candidate.track =
        with(candidate.track, {ways_of_a.front().assembly, ways_of_b.front().assembly});
    return x.size() >= 3 && x.size() == y.size() && x[0] == y[0];
  }

  const FullRun& a_;
  const FullRun& b_;
  int64_t step_;
  std::vector<Candidate> candidates_;
  std::vector<int64_t> order_;
  std::map<size_t, compare::Layout> layouts_;  // by the number of axes
};

}  // namespace

std::string layer_of(const std::string& activation) {
  std::string name = activation;
  if (name.ends_with(kInputSuffix)) name.resize(name.size() - kInputSuffix.size());
  const size_t mark = name.find_last_not_of("0123456789");
  return mark != std::string::npos && name[mark] == '#' ? name.substr(0, mark) : name;
}

void add_layer_tracks(const FullRun& a, const FullRun& b, const compare::TensorMap& map,
                      Tracks& tracks) {
  const std::map<int64_t, Calls> of_b = calls_by_step(b);
  for (const auto& [step, of_a] : calls_by_step(a)) {
    if (of_b.contains(step)) StepPairing(a, b, step).add(of_a, of_b.at(step), map, tracks);
  }
}

}  // namespace traindiff::commands::parity
