#pragma once

#include <string>
#include <vector>

#include "commands/compare/model_map.hpp"
#include "commands/compare/study.hpp"
#include "result/report.hpp"

namespace traindiff::parity {

// What the comparison knows beyond the measures.
struct Circumstances {
  Tolerance tolerance;
  std::vector<ModelMap::Lone> lone_tensors;
  // Why a difference in the first step may be the map's, or "".
  std::string doubt;
};

// Every rule for the verdict of a comparison within noise is applied here.
Report conclude(const Study& study, const Circumstances& circumstances);

// The report on models that do not have the same tensors, if that is so.
std::optional<Report> report_lone_tensors(const FullRun& a, const FullRun& b, const TensorMap& map,
                                          const std::vector<ModelMap::Lone>& lone);

}  // namespace traindiff::parity
