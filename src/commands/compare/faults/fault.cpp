#include "commands/compare/faults/fault.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "commands/compare/faults/gradients.hpp"
#include "commands/compare/signatures.hpp"

namespace traindiff::commands::parity {
namespace {

// A gradient that only one side has is no measure of the study, and shows first in the update.
bool has_lone_gradient(const Scene& scene) {
  for (size_t i = 0; i < scene.study.tracks.all.size(); ++i) {
    if (scene.track(i).role != Role::kGradient || scene.measure(i).is_present ||
        !scene.is_update_off(i))
      continue;
    const Measure gradient =
        measure_track(scene.study.a, scene.study.b, scene.track(i), scene.step);
    if (gradient.distance > 0 && (gradient.norm > 0 ? scene.study.b : scene.study.a).is_pytorch() &&
        !scene.present({Role::kGradient}).empty())
      return true;
  }
  return false;
}

// Those that are replicated, and that each rank has its own of, from the backward pass to the
// update.
TrackNumbers unreduced_gradients(const Scene& scene) {
  const FullRun& b = scene.study.b;
  TrackNumbers gradients = scene.present({Role::kGradient});
  if (b.first_drift() != scene.step || !scene.outside({Role::kLoss}).empty()) return {};
  const bool has_raw = has_raw_gradients(b, scene.step);
  std::erase_if(gradients, [&](size_t i) {
    const std::string& name = scene.track(i).link.b.front().name;
    return !b.differs_between_ranks(scene.step, Kind::kGradient, name) ||
           (has_raw && !b.differs_between_ranks(scene.step, Kind::kGradient, name + kRawSuffix));
  });
  return gradients;
}

}  // namespace

TrackNumbers Scene::present(std::initializer_list<Role> roles) const {
  std::vector<Ruling> rulings;
  return JudgedStep{study.tracks.all, study.measures.frames[step], rulings}.present(roles);
}

TrackNumbers Scene::outside(std::initializer_list<Role> roles) const {
  TrackNumbers found = present(roles);
  std::erase_if(found, [&](size_t i) { return ruling(i).grade != Grade::kOutside; });
  return found;
}

Fault new_fault(const Scene& scene, Stage stage, std::string summary, std::string fix) {
  Fault fault{.cause = implementation_cause(std::move(summary), "", std::move(fix))};
  fault.symptom = scene.symptom.track;
  fault.cause.part = FaultyPart{.stage = stage, .step = scene.step};
  return fault;
}

std::optional<Fault> find_fault(const Scene& scene) {
  if (std::optional<Fault> tie = lost_tie(scene)) return tie;
  const Role role = scene.track(scene.symptom.track).role;
  if (is_of_layer(role)) {
    if (std::optional<Fault> fault = fault_in_forward_pass(scene)) return fault;
  }
  if (const TrackNumbers own = unreduced_gradients(scene); !own.empty())
    return missing_reduction(scene, own);
  if (role <= Role::kGradient || has_lone_gradient(scene)) return fault_in_gradients(scene);
  if (role == Role::kBuffer) return fault_in_buffers(scene);
  if (role == Role::kLogged) return fault_in_logged_value(scene);
  return fault_in_update(scene);
}

}  // namespace traindiff::commands::parity
