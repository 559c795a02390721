#pragma once

#include "compare/layouts/values.hpp"

namespace traindiff::compare {

// Between the values of one row or token on two sides. What both sides mask with a huge number, or
// have as the same infinity or as NaN, is left out.
struct Gap {
  double distance = 0;  // infinite where only one side has a number
  double norm = 0;      // of the first side
  double max_abs = 0;
  bool shares_nan = false;

  // A row that happens to be small is measured by the `usual` norm of its kind.
  double share(double usual = 0) const;
};

Gap gap_between(std::span<const double> a, std::span<const double> b);

// `values` of shape `own` in each order of axes that could give the shape `wanted`: as they are, or
// with the channels moved from the front to the back or the other way. Equal shapes are moved only
// if `may_be_moved`.
std::vector<Values> layouts_of(Values values, const Shape& own, const Shape& wanted,
                               bool may_be_moved);

}  // namespace traindiff::compare
