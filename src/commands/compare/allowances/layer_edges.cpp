#include "commands/compare/allowances/layer_edges.hpp"

#include <algorithm>
#include <cmath>

namespace traindiff::commands::parity {
namespace {

// How many times smaller than a layer's gap all that it may have led to must be.
constexpr double kFading = 100;
// The share of the elements that must agree, where only some are masked.
constexpr double kLeastAgreeing = 0.1;

}  // namespace

void LayerEdges::excuse(const JudgedStep& step) {
  const auto& [tracks, measures, rulings] = step;
  const TrackNumbers layers = step.present({Role::kLayerInput, Role::kLayerOutput});
  double reached = 0;
  for (const size_t i : step.outside(step.present({Role::kLoss, Role::kGradient, Role::kUpdate})))
    reached = std::max(reached, std::isnan(measures[i].relative()) ? 1 : measures[i].relative());
  bool later_agrees = false;
  for (size_t k = layers.size(); k-- > 0;) {
    const size_t i = layers[k];
    const double gap = measures[i].relative();
    const bool own_output_agrees = tracks[i].role == Role::kLayerInput && k + 1 < layers.size() &&
                                   tracks[layers[k + 1]].name == tracks[i].name &&
                                   rulings[layers[k + 1]].grade != Grade::kOutside &&
                                   measures[layers[k + 1]].norm > 0;
    const bool is_masked = tracks[i].role == Role::kLayerOutput &&
                           measures[i].unmasked_distance <= kNoiseMargin * rulings[i].noise;
    const bool is_partial = (later_agrees || is_masked) && measures[i].agreeing > kLeastAgreeing;
    if (rulings[i].grade == Grade::kWithin) {
      later_agrees |= measures[i].norm > 0;
    } else if (gap > kGross && (gap > kFading * reached || own_output_agrees || is_partial)) {
      rulings[i].grade = Grade::kExcused;
    }
  }
}

}  // namespace traindiff::commands::parity
