#pragma once

#include "result/report.hpp"

namespace traindiff::causes {

// How far rounding can move a tensor's values, as a share of them. Sums that nearly cancel are many
// ULP apart, so the bounds are generous.
double reach_of_rounding(const TensorRow& row, const Deviation& deviation);

// Whether its two sides are no further apart than that, measured against their largest values.
// Nothing if they were not measured.
std::optional<bool> differs_by_rounding(const TensorRow& row);

}  // namespace traindiff::causes
