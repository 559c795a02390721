// Pairs the optimizers' state, parameter by parameter.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.hpp"
#include "commands/compare/tracks.hpp"
#include "compare/layouts/conventions.hpp"
#include "compare/layouts/layout_search.hpp"

namespace traindiff::commands::parity {
namespace {

struct Slot {
  Declaration tensor;
  std::string role;
  bool is_like_parameter = false;
  bool is_elementwise = false;  // by its name
};

// The parameters' names without the start that they all share, such as "state.params.".
std::map<std::string, Declaration> parameters_by_path(const FullRun& run) {
  std::vector<Declaration> all = run.tensors(0, Kind::kParameter);
  std::erase_if(all, [&](const Declaration& each) { return each.bystander; });
  std::string shared = all.empty() ? "" : compare::parent_of(all.front().name);
  for (const Declaration& each : all) {
    while (!shared.empty() && !each.name.starts_with(shared + "."))
      shared = compare::parent_of(shared);
  }
  std::map<std::string, Declaration> found;
  for (const Declaration& each : all)
    found["." + each.name.substr(shared.empty() ? 0 : shared.size() + 1) + "."] = each;
  return found;
}

// PyTorch's state is named "PARAMETER.SLOT", and Optax's "...SLOT.PATH".
std::multimap<std::string, Slot> slots_by_parameter(const FullRun& run, int64_t frame) {
  const std::map<std::string, Declaration> parameters = parameters_by_path(run);
  std::multimap<std::string, Slot> slots;
  for (const Declaration& tensor : run.tensors(frame, Kind::kOptimizer)) {
    if (!encoding_of(tensor.dtype).is_float() || compare::is_counter(tensor.name) ||
        tensor.name.ends_with(kMasterSuffix))
      continue;
    const std::string dotted = "." + tensor.name + ".";
    auto owner = parameters.end();
    for (auto each = parameters.begin(); each != parameters.end(); ++each) {
      const bool is_longer = owner == parameters.end() || each->first.size() > owner->first.size();
      if (is_longer && dotted.find(each->first) != std::string::npos) owner = each;
    }
    if (owner == parameters.end()) continue;
    std::vector<std::string> rest = split(
        std::string(dotted).replace(dotted.rfind(owner->first), owner->first.size(), "."), '.');
    // Numbers tell apart axes, blocks and the links of a chain, which values must pair.
    std::erase_if(rest, [](const std::string& part) {
      return part.empty() || part == "value" || part == "params" ||
             (part.back() >= '0' && part.back() <= '9');
    });
    const std::string slot = rest.empty() ? "" : rest.back();
    slots.emplace(owner->second.name,
                  Slot{tensor, compare::usual_role(slot).empty() ? slot : compare::usual_role(slot),
                       tensor.shape == owner->second.shape,
                       !compare::usual_role(slot).empty() || slot.ends_with("momentum")});
  }
  return slots;
}

// A preconditioner has a row and a column for each index of one axis, so it is reordered as that
// is.
std::vector<compare::Layout> layouts_of_other_state(const Shape& from, const Shape& to) {
  std::vector<compare::Layout> layouts = compare::axis_layouts(from, to);
  if (from != to || from.size() != 2 || from[0] != from[1]) return layouts;
  layouts.push_back({{compare::LayoutStep::kFlip, {0, 1}}});
  for (int64_t major = 2; major <= from[0] / 2; ++major) {
    const int64_t minor = from[0] / major;
    if (from[0] % major != 0) continue;
    layouts.push_back({{compare::LayoutStep::kReshape, {major, minor, major, minor}},
                       {compare::LayoutStep::kTranspose, {1, 0, 3, 2}}});
  }
  return layouts;
}

std::optional<size_t> update_of(const compare::Link& link, const Tracks& tracks) {
  const std::string name = link.a.front().text();
  for (size_t i = 0; i < tracks.all.size(); ++i) {
    if (tracks.all[i].role == Role::kUpdate && tracks.all[i].name == name) return i;
  }
  return std::nullopt;
}

class SlotMatcher {
 public:
  SlotMatcher(const FullRun& a, const FullRun& b)
      : a_(a),
        b_(b),
        frame_(std::min<int64_t>({a.steps(), b.steps(), 2})),
        of_a_(slots_by_parameter(a, frame_)),
        of_b_(slots_by_parameter(b, frame_)) {}

  void pair(const compare::Link& link, Tracks& tracks) {
    if (leave_out_if_withheld(link)) return;
    struct Candidate {
      Track track;
      bool has_other_role = false;
      double distance = 0;
    };
    std::vector<Candidate> candidates;
    for (auto [x, x_end] = of_a_.equal_range(link.a.front().name); x != x_end; ++x) {
      for (auto [y, y_end] = of_b_.equal_range(link.b.front().name); y != y_end; ++y) {
        for (Track& track : ways_to_pair(link, x->second, y->second)) {
          const double apart = distance_of(track);
          const bool has_other_role = x->second.role != y->second.role;
          if (!has_other_role || apart < compare::Fingerprint::kRelated)
            candidates.push_back({std::move(track), has_other_role, apart});
        }
      }
    }
    std::stable_sort(
        candidates.begin(), candidates.end(), [](const Candidate& x, const Candidate& y) {
          return std::pair(x.has_other_role, x.distance) < std::pair(y.has_other_role, y.distance);
        });
    for (Candidate& each : candidates) {
      const compare::Piece& x = each.track.link.a.front();
      const compare::Piece& y = each.track.link.b.front();
      if (taken_a_.contains(x.text()) || !taken_b_.insert(y.text()).second) continue;
      taken_a_.insert(x.text());
      paired_a_.insert(x.name);
      paired_b_.insert(y.name);
      each.track.update = update_of(link, tracks);
      tracks.all.push_back(std::move(each.track));
    }
  }

  std::vector<std::string> unpaired() const {
    std::vector<std::string> names;
    for (const auto& [owner, slot] : of_a_) {
      if (!paired_a_.contains(slot.tensor.name)) names.push_back(slot.tensor.name);
    }
    for (const auto& [owner, slot] : of_b_) {
      if (!paired_b_.contains(slot.tensor.name)) names.push_back(slot.tensor.name);
    }
    return names;
  }

  const std::vector<std::string>& withheld() const { return withheld_; }

 private:
  bool leave_out_if_withheld(const compare::Link& link) {
    const auto [x, x_end] = of_a_.equal_range(link.a.front().name);
    const auto [y, y_end] = of_b_.equal_range(link.b.front().name);
    const auto in = [](const FullRun& run) {
      return [&run](const auto& slot) { return run.is_withheld(slot.second.tensor.name); };
    };
    if (std::none_of(x, x_end, in(a_)) && std::none_of(y, y_end, in(b_))) return false;
    for (auto each = x; each != x_end; ++each) paired_a_.insert(each->second.tensor.name);
    for (auto each = y; each != y_end; ++each) paired_b_.insert(each->second.tensor.name);
    add_once(withheld_, link.a.front().name);
    return true;
  }

  // Square state of a square parameter may be of either sort.
  std::vector<Track> ways_to_pair(const compare::Link& link, const Slot& x, const Slot& y) const {
    std::vector<Track> ways;
    const auto add = [&](const compare::Piece& in_a, const compare::Piece& in_b,
                         const compare::Layout& layout) {
      ways.push_back({Role::kOptimizer,
                      in_a.text(),
                      {{in_a}, {in_b}, layout},
                      compare::View(x.tensor.shape, in_a.ranges).shape(),
                      coarser_epsilon(x.tensor, y.tensor)});
    };
    const bool are_like_parameters = x.is_like_parameter && y.is_like_parameter;
    if (are_like_parameters) {
      add({x.tensor.name, link.a.front().ranges}, {y.tensor.name, link.b.front().ranges},
          link.layout);
    }
    const Shape& shape = x.tensor.shape;
    const bool may_be_of_an_axis = shape.size() == 2 && shape[0] == shape[1] && !x.is_elementwise;
    if (!may_be_of_an_axis && (x.is_like_parameter || y.is_like_parameter)) return ways;
    for (const compare::Layout& layout : layouts_of_other_state(y.tensor.shape, x.tensor.shape)) {
      add({x.tensor.name}, {y.tensor.name}, layout);
    }
    return ways;
  }

  double distance_of(const Track& track) const {
    const std::optional<compare::Values> x = read_track(a_, Side::kA, track, frame_);
    const std::optional<compare::Values> y = read_track(b_, Side::kB, track, frame_);
    const double apart = x && y ? compare::relative_distance(*x, *y) : 1;
    return std::isnan(apart) ? 1 : apart;
  }

  const FullRun& a_;
  const FullRun& b_;
  int64_t frame_;
  std::multimap<std::string, Slot> of_a_;
  std::multimap<std::string, Slot> of_b_;
  std::set<std::string> taken_a_;  // pieces
  std::set<std::string> taken_b_;
  std::set<std::string> paired_a_;  // tensors
  std::set<std::string> paired_b_;
  std::vector<std::string> withheld_;  // the parameters whose state is
};

}  // namespace

void add_optimizer_tracks(const FullRun& a, const FullRun& b, const compare::TensorMap& map,
                          Tracks& tracks) {
  SlotMatcher matcher(a, b);
  for (const compare::Link& link : map.links) matcher.pair(link, tracks);
  tracks.skipped.add_names<finding::UnpairedOptimizerState>(matcher.unpaired());
  tracks.skipped.add_names<finding::LargeOptimizerState>(matcher.withheld());
}

}  // namespace traindiff::commands::parity
