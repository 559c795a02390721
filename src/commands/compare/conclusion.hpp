#pragma once

#include <string>
#include <vector>

#include "commands/compare/model_map.hpp"
#include "commands/compare/study.hpp"
#include "result/report.hpp"

namespace traindiff::commands::parity {

// What the comparison knows beyond the measures.
struct Circumstances {
  Tolerance tolerance;
  std::vector<ModelMap::Lone> lone_tensors;
  // Why a difference in the first step may be the map's, if it may.
  Finding doubt;
  Finding command_to_align;  // unless the sides are aligned
  bool is_aligned = false;
  bool has_aligned_draws = false;
  bool has_same_examples = false;  // though the batches may differ
  bool may_lack_batches = false;   // B may have kept a part of its own
};

// Whether the first difference may come from the batches or the random numbers, and not the code.
bool is_due_to_inputs(const Study& study, const Circumstances& circumstances);

// The facts of a comparison within noise, and the verdict that they call for.
Report report_on(const Study& study, const Circumstances& circumstances);

// The report on a side whose ranks do not even start alike, if there is one.
std::optional<Report> report_ranks_apart(const FullRun& a, const FullRun& b);

// The report on models that do not have the same tensors, if that is so.
std::optional<Report> report_lone_tensors(const FullRun& a, const FullRun& b,
                                          const compare::TensorMap& map,
                                          const std::vector<ModelMap::Lone>& lone);

}  // namespace traindiff::commands::parity
