#include "commands/compare/faults/regions.hpp"

#include <algorithm>

namespace traindiff::commands::parity {
namespace {

std::string value_name(const Track& track, Side side) {
  const std::string& layer = track.layers.at(static_cast<size_t>(side));
  return track.role == Role::kLayerInput ? layer + std::string(kInputSuffix) : layer;
}

Ops only_ops(Ops ops) {
  std::erase_if(ops, [](const Op* op) { return op->role != note::Op::Role::kForward; });
  return ops;
}

}  // namespace

bool is_buffer_of(const std::string& buffer, const std::string& module) {
  std::vector<std::string> own = split(compare::parent_of(buffer), '.');
  const std::vector<std::string> path = split(module, '.');
  const auto collection = std::find(path.begin(), path.end(), "params");
  if (own == path || collection == path.end()) return own == path;
  const auto length = path.end() - collection - 1;
  return length > 0 && std::ssize(own) > length &&
         std::equal(collection + 1, path.end(), own.end() - length) &&
         std::ssize(own) - length <= collection - path.begin() + 2;
}

Regions::Regions(const Scene& scene)
    : scene_(scene), anchors_(scene.present({Role::kLayerInput, Role::kLayerOutput})) {
  for (const size_t i : anchors_) {
    for (const Side side : {Side::kA, Side::kB})
      by_name_.at(static_cast<size_t>(side)).emplace(value_name(scene.track(i), side), i);
  }
}

bool Regions::is_anchor(Side side, const Op& op) const {
  return op.role == note::Op::Role::kValue &&
         by_name_.at(static_cast<size_t>(side)).contains(op.name);
}

Ops Regions::node_of(Side side, size_t anchor) const {
  const Op* node = trace(side).value(value_name(scene_.track(anchor), side));
  return node == nullptr ? Ops() : Ops{node};
}

Ops Regions::next_after(Side side, size_t anchor) const {
  Ops ends;
  trace(side).after(node_of(side, anchor), [&](const Op& op) {
    const bool is_end = is_anchor(side, op) || op.role == note::Op::Role::kLoss;
    if (is_end) ends.push_back(&op);
    return is_end;
  });
  return ends;
}

TrackNumbers Regions::anchors_at(const Op& in_b) const {
  TrackNumbers found;
  for (auto [each, end] = by_name_[1].equal_range(in_b.name);
       each != end && is_anchor(Side::kB, in_b); ++each)
    found.push_back(each->second);
  return found;
}

Ops Regions::region(Side side, const Ops& ends) const {
  return only_ops(trace(side).before(ends, [&](const Op& op) { return is_anchor(side, op); }));
}

Ops Regions::suspects(Side side, const Ops& ends) const {
  const Trace& other = trace(side == Side::kA ? Side::kB : Side::kA);
  Ops found = only_ops(trace(side).before(
      ends, [&](const Op& op) { return is_anchor(side, op) || other.has_result_of(op); }));
  // An op on the weights alone has no moments, unless it changes them.
  if (trace(side).run().is_pytorch())
    std::erase_if(found, [](const Op* op) { return op->sums.empty() && op->inputs.empty(); });
  return found.empty() ? region(side, ends) : found;
}

const Measure& Regions::gradient(size_t anchor) const {
  const auto [known, is_new] = gradients_.try_emplace(anchor);
  const Study& study = scene_.study;
  if (is_new && study.a.takes_values())
    known->second =
        measure_track(study.a, study.b, layer_gradient_of(scene_.track(anchor)), scene_.step);
  // Only between two of PyTorch's does a missing gradient mean that there is none.
  if (known->second.is_one_sided && !(study.a.is_pytorch() && study.b.is_pytorch()))
    known->second = {};
  return known->second;
}

void Regions::add_backward_results(const Ops& ends_in_b, Points& points) const {
  const Ops ops = scene_.b.before(ends_in_b, [&](const Op& op) {
    const TrackNumbers calls = anchors_at(op);
    const bool can_replace =
        !calls.empty() && std::all_of(calls.begin(), calls.end(), [&](size_t i) {
          // Where none arrives, the backward pass does not come by.
          const Measure& own = gradient(i);
          return own.is_present && !own.is_one_sided && (own.factor != 0 || own.residual != 0);
        });
    for (const size_t i : can_replace ? calls : TrackNumbers())
      points.emplace(Role::kLayerGradient, scene_.track(i).point());
    return can_replace;
  });
  std::set<std::string> modules;
  for (const Op* op : only_ops(ops)) modules.insert(op->module.value_or(""));
  std::set<std::string> own_modules;
  for (const Op* op : region(Side::kB, ends_in_b)) own_modules.insert(op->module.value_or(""));
  for (const Track& track : scene_.study.tracks.all) {
    const std::string& name = track.link.b.front().name;
    if (track.role == Role::kGradient &&
        (ends_in_b.empty() || modules.contains(scene_.b.owner_of(name))))
      points.emplace(Role::kRawGradient, track.name);
    if (track.role == Role::kBuffer &&
        std::any_of(own_modules.begin(), own_modules.end(),
                    [&](const std::string& module) { return is_buffer_of(name, module); }))
      points.emplace(Role::kBuffer, track.name);
  }
}

std::string Regions::name_in_a(const std::string& module) const {
  for (const size_t i : anchors_) {
    if (scene_.track(i).layers[1] == module) return scene_.track(i).layers[0];
  }
  return module;
}

}  // namespace traindiff::commands::parity
