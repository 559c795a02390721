#include "commands/compare/allowances/optimizer_units.hpp"

#include <cmath>

namespace traindiff::commands::parity {

bool OptimizerUnits::excuse(const JudgedStep& step, size_t state) {
  const Measure& measure = step.measures[state];
  Ruling& ruling = step.rulings[state];
  const double factor = std::abs(measure.factor);
  if (ruling.grade != Grade::kOutside || element_count(step.tracks[state].shape) == 0 ||
      !(std::abs(measure.factor - 1) > kGross &&
        measure.residual <= kNoiseMargin * ruling.noise * factor))
    return false;
  ruling = {Grade::kExcused, measure.residual / factor, ruling.noise};
  return true;
}

}  // namespace traindiff::commands::parity
