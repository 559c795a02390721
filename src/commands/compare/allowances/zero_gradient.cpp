#include "commands/compare/allowances/zero_gradient.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"

namespace traindiff::commands::parity {
namespace {

double root_of_count(const Track& track) {
  return std::sqrt(static_cast<double>(std::max<uint64_t>(element_count(track.shape), 1)));
}

}  // namespace

ZeroGradient::ZeroGradient(const JudgedStep& step) {
  std::vector<double> sizes;
  for (const size_t i : step.present({Role::kGradient}))
    sizes.push_back(step.measures[i].norm / root_of_count(step.tracks[i]));
  usual_element_ = median(sizes);
}

double ZeroGradient::least_noise(const Track& gradient) const {
  return gradient.epsilon * usual_element_ * root_of_count(gradient);
}

}  // namespace traindiff::commands::parity
