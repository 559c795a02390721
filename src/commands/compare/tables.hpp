#pragma once

#include "commands/compare/study.hpp"
#include "result/report.hpp"

// The figures of a comparison.
namespace traindiff::commands::parity {

ResultTable step_table(const Study& study);
ResultTable layer_table(const Study& study);
History history_of(const Study& study);

// The layers of the step at which the sides part, or of the first, and then the rest of that step.
// `faulty` are the places of faults.
std::vector<PartRow> part_rows(const Study& study,
                               const std::set<std::pair<Role, std::string>>& faulty);

// With the deviation of each element, in A's layout.
TensorRow row_at(const Study& study, Position position);

// The tensors of the last state that are not equal.
std::vector<TensorRow> final_rows(const Study& study);

// The largest distance among those that were found within the noise, as a multiple of it.
double largest_ratio(const Study& study);

}  // namespace traindiff::commands::parity
