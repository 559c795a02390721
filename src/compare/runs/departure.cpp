#include "compare/runs/departure.hpp"

#include <fmt/core.h>

#include "compare/files/file_pairing.hpp"
#include "compare/runs/recording_comparison.hpp"

namespace traindiff::compare {

std::optional<uint64_t> departure_of(const Recording& reference, const Recording& rerun,
                                     Doubtful doubtful) {
  if (rerun.manifest().outcome.failed()) return std::nullopt;
  const RecordingComparison comparison =
      compare_recordings(reference, rerun, {.excuses_doubtful = doubtful == Doubtful::kExcused});
  const Report& report = comparison.report;
  const RecordingDivergence& divergence = comparison.divergence;
  if (comparison.runs_agree) return 0;
  if (report.verdict != Verdict::kDifferent) return std::nullopt;
  // Only the first moment, so that it is the same whether or not the run was stopped there.
  std::string signature;
  if (divergence.first.empty() && divergence.lengths)
    signature = fmt::format("{} {} ", divergence.lengths->rank, divergence.lengths->b);
  for (const Mismatch& mismatch : divergence.first) {
    if (mismatch.either().moment != divergence.first.front().either().moment) break;
    signature += mismatch.b ? mismatch.b->entry.digest.hex() : mismatch.a->tensor.key();
  }
  if (divergence.first.empty()) {
    // In sum, since the names of files may hold a time, and threads write in any order.
    const std::vector<workspace::SavedFile> in_reference = workspace::saved_files_of(reference);
    const std::vector<workspace::SavedFile> in_rerun = workspace::saved_files_of(rerun);
    uint64_t files = 0;
    std::set<std::string> differing;
    for (const TensorRow& row : report.differing) differing.insert(row.file);
    for (const FilePair& pair : pair_files(in_reference, in_rerun)) {
      if (pair.b != nullptr && differing.contains(pair.either().name))
        files += pair.b->digest().low;
    }
    for (const auto& [name, sum] : rerun.loose_outputs()) files += sum.low;
    signature += fmt::format("{} {}", differing.size(), files);
  }
  return digest_of_text(signature).low | 1U;
}

bool agrees_so_far(const Recording& reference, const Recording& rerun) {
  if (!rerun.manifest().outcome.stopped || rerun.steps() >= reference.steps())
    return departure_of(reference, rerun, Doubtful::kExcused) == 0U;
  const std::vector<Mismatch> first = find_divergence(reference, rerun).first;
  return first.empty() || first.front().either().moment.phase == Phase::kFinal;
}

}  // namespace traindiff::compare
