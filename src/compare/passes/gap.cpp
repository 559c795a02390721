#include "compare/passes/gap.hpp"

#include <algorithm>
#include <cmath>

namespace traindiff::compare {
namespace {

constexpr double kMasked = -9000;  // -1e4 in any type

Values transposed(const Values& values, size_t rows) {
  const size_t columns = values.size() / rows;
  Values result(values.size());
  for (size_t i = 0; i < values.size(); ++i) result[i % columns * rows + i / columns] = values[i];
  return result;
}

}  // namespace

double Gap::share(double usual) const {
  return distance == 0 ? 0 : distance / std::max(norm, usual);
}

Gap gap_between(std::span<const double> a, std::span<const double> b) {
  Gap gap;
  const bool has_masks =
      std::any_of(a.begin(), a.end(), [](double x) { return std::abs(x) < -kMasked / 10; });
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i]) && std::isnan(b[i])) {
      gap.shares_nan = true;
    } else if (!std::isfinite(a[i]) || !std::isfinite(b[i])) {
      if (a[i] != b[i] && !(a[i] < kMasked && b[i] < kMasked))
        gap.distance = gap.max_abs = HUGE_VAL;
    } else if (!has_masks || a[i] >= kMasked || b[i] >= kMasked || (a[i] != b[i] && a[i] > -1e8)) {
      gap.distance += (a[i] - b[i]) * (a[i] - b[i]);
      gap.norm += a[i] * a[i];
      gap.max_abs = std::max(gap.max_abs, std::abs(a[i] - b[i]));
    }
  }
  gap.distance = std::sqrt(gap.distance);
  gap.norm = std::sqrt(gap.norm);
  return gap;
}

std::vector<Values> layouts_of(Values values, const Shape& own, const Shape& wanted,
                               bool may_be_moved) {
  std::vector<Values> layouts;
  if (own.size() > 1 && values.size() == element_count(own) && !values.empty() &&
      (may_be_moved || own != wanted)) {
    Shape moved = own;
    std::rotate(moved.begin(), moved.begin() + 1, moved.end());
    if (moved == wanted) layouts.push_back(transposed(values, own.front()));
    std::rotate_copy(own.begin(), own.end() - 1, own.end(), moved.begin());
    if (moved == wanted) layouts.push_back(transposed(values, values.size() / own.back()));
  }
  layouts.insert(layouts.begin(), std::move(values));
  return layouts;
}

}  // namespace traindiff::compare
