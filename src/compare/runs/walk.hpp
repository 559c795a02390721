#pragma once

#include "compare/runs/recording_divergence.hpp"
#include "compare/runs/snapshot_reader.hpp"

namespace traindiff::compare {

// Thousands of tensors on each of hundreds of ranks would not fit in memory, nor in a report.
inline constexpr size_t kMostListed = 10'000;

// Which evaluation passes of two trainings are compared. A resumed training evaluates at other
// moments than a straight one, and an earlier release recorded none.
enum class Evaluations : uint8_t { kAll, kEquallyMany, kNone };

// Reads two trainings side by side, and adds where they part to `result`, in the order in which the
// tensors were declared. Every rule about what counts as a difference between snapshots is here.
void walk(SnapshotReader& a, SnapshotReader& b, RecordingDivergence& result,
          const NamePredicate& wanted = {}, const Observer& observe = {},
          Evaluations evaluations = Evaluations::kAll);

}  // namespace traindiff::compare
