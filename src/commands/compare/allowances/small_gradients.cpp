#include "commands/compare/allowances/small_gradients.hpp"

#include <algorithm>
#include <cmath>

namespace traindiff::commands::parity {

double SmallGradients::distance_beyond(const compare::Values& update_a,
                                       const compare::Values& update_b,
                                       const compare::Values& gradient_a,
                                       const compare::Values& gradient_b) {
  double squares = 0;
  for (size_t i = 0; i < update_a.size(); ++i) {
    const double size = std::max(std::abs(gradient_a[i]), std::abs(gradient_b[i]));
    const double share = size > 0 ? std::abs(gradient_a[i] - gradient_b[i]) / size : 0;
    const double allowed = share * std::max(std::abs(update_a[i]), std::abs(update_b[i]));
    squares += std::pow(std::max(std::abs(update_a[i] - update_b[i]) - 2 * allowed, 0.0), 2);
  }
  return std::sqrt(squares);
}

}  // namespace traindiff::commands::parity
