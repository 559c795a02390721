#pragma once

#include "compare/checkpoints/name_filter.hpp"
#include "compare/runs/recording_divergence.hpp"
#include "recording/recording.hpp"
#include "result/report.hpp"

namespace traindiff::compare {

// The history of two recordings, read from their logs when it is first wanted. Digests say only
// whether tensors differ; sizes come from the stored losses, and from `differing` at the end.
HistorySource history_of(const Recording& a, const Recording& b,
                         const std::vector<TensorRow>& differing, const NameFilter& filter = {});

void mark_meeting(History& history, const Meeting& met, std::optional<double> deviation = {});

// Adds the sizes of the final state's differences.
void mark_final_deviations(History& history, const std::vector<TensorRow>& differing);

// Adds the losses of one step, and how far apart they are.
void add_losses(History& history, int64_t step, const std::string& label_a, double a,
                const std::string& label_b, double b);

}  // namespace traindiff::compare
