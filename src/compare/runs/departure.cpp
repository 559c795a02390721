#include "compare/runs/departure.hpp"

#include <fmt/core.h>

#include <algorithm>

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

std::optional<int64_t> parting_of(const Recording& a, const Recording& b, bool is_cut) {
  const std::vector<Mismatch> first = find_divergence(a, b).first;
  if (!first.empty() && first.front().either().moment.phase != Phase::kFinal)
    return first.front().first_step.value_or(0);
  const Recording& shorter = a.steps() < b.steps() ? a : b;
  if (!a.defect().empty() || !b.defect().empty()) return shorter.steps();
  if (a.steps() != b.steps() && !(is_cut && shorter.manifest().outcome.stopped))
    return shorter.steps() + 1;
  if (is_cut) return std::nullopt;
  // A run that diverged to NaN is one to tell from others too.
  const RecordingComparison comparison = compare_recordings(a, b, {.excuses_doubtful = true});
  if (comparison.runs_agree || is_equal_but_nan(comparison.report)) return std::nullopt;
  return kAtTheEnd;
}

bool is_equal_but_nan(const Report& report) {
  const Findings& doubts = report.facts.doubts;
  return !report.facts.differs && !doubts.empty() &&
         std::all_of(doubts.begin(), doubts.end(),
                     [](const Finding& doubt) { return doubt.as<finding::NanHides>() != nullptr; });
}

bool agrees_so_far(const Recording& reference, const Recording& rerun) {
  if (!rerun.manifest().outcome.stopped || rerun.steps() >= reference.steps())
    return departure_of(reference, rerun, Doubtful::kExcused) == 0U;
  return !parting_of(reference, rerun, true);
}

}  // namespace traindiff::compare
