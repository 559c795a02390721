#include "diagnose/departure.hpp"

#include <fmt/core.h>

#include "compare/recording_comparison.hpp"

namespace traindiff {

std::optional<uint64_t> departure_of(const Recording& reference, const Recording& rerun) {
  if (rerun.manifest().outcome.failed()) return std::nullopt;
  const RecordingComparison comparison = compare_recordings(reference, rerun);
  const Report& report = comparison.report;
  const RecordingDivergence& divergence = comparison.divergence;
  if (comparison.runs_agree) return 0;
  if (report.verdict != Verdict::kDifferent) return std::nullopt;
  // Only the first moment, so that it is the same whether or not the run was stopped there.
  std::string signature = divergence.first.empty() ? divergence.extent : "";
  for (const Mismatch& mismatch : divergence.first) {
    if (mismatch.either().moment != divergence.first.front().either().moment) break;
    signature += mismatch.b ? mismatch.b->entry.digest.hex() : mismatch.a->tensor.key();
  }
  for (const TensorRow& row : report.differing) {
    if (!divergence.first.empty() || !row.deviation) continue;
    signature +=
        fmt::format("{} {} {}", row.name, row.deviation->mismatched, row.deviation->max_abs);
  }
  return digest_of_text(signature).low | 1U;
}

}  // namespace traindiff
