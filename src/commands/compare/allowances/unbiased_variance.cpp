#include "commands/compare/allowances/unbiased_variance.hpp"

#include <algorithm>
#include <cmath>

namespace traindiff::commands::parity {
namespace {

// Twice the share allows for a smaller last batch.
constexpr double kMargin = 2;

}  // namespace

std::optional<UnbiasedVariance> UnbiasedVariance::between(const launch::Framework* a,
                                                          const launch::Framework* b,
                                                          int64_t samples) {
  if (samples < 2 || (a == nullptr && b == nullptr)) return std::nullopt;
  if (a != nullptr && b != nullptr && a->has_unbiased_variance == b->has_unbiased_variance)
    return std::nullopt;
  return UnbiasedVariance{samples,
                          a != nullptr ? a->has_unbiased_variance : !b->has_unbiased_variance};
}

double UnbiasedVariance::distance_beyond(const compare::Values& a, const compare::Values& b) const {
  const double share = kMargin / static_cast<double>(samples - 1);
  const compare::Values& larger = a_is_unbiased ? a : b;
  const compare::Values& smaller = a_is_unbiased ? b : a;
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double lead = larger[i] - smaller[i];
    squares += std::pow(lead - std::clamp(lead, 0.0, share * std::abs(smaller[i])), 2);
  }
  return std::sqrt(squares);
}

}  // namespace traindiff::commands::parity
