#include "commands/compare/allowances/rounded_coefficients.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr double kUlps = 32;
constexpr double kFloat32Epsilon = 0x1p-23;

}  // namespace

double RoundedCoefficients::least_noise(const Track& track, const Measure& measure) {
  return kUlps * std::max(track.epsilon, kFloat32Epsilon) * measure.norm;
}

void RoundedCoefficients::learn(const JudgedStep& step) {
  std::vector<double> drifts;
  for (const size_t i : step.present({Role::kUpdate})) {
    if (step.measures[i].norm > 0)
      drifts.push_back(std::clamp(step.measures[i].factor - 1, -kGross, kGross));
  }
  drift_ =
      std::max(drift_, std::min(std::abs(median(drifts)), kUlps * kNoiseMargin * kFloat32Epsilon));
}

}  // namespace traindiff::commands::parity
