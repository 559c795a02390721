#pragma once

#include "compare/files/file_comparison.hpp"
#include "compare/replicas/replica_drift.hpp"
#include "compare/runs/recording_divergence.hpp"
#include "result/report.hpp"

namespace traindiff::compare {

struct RecordingComparison {
  Report report;  // the verdict and the figures, without causes
  RecordingDivergence divergence;
  FileComparison files;
  std::optional<ReplicaDrift> drift;  // between the ranks of either run
  bool drifts_in_both = false;
  // The drift comes no later than any difference between the runs, and is the report's first
  // divergence. The runs themselves may well agree.
  bool drift_leads = false;
  bool runs_agree = false;  // with each other, whatever their ranks do
};

// Gathers the facts about two recordings, and gives the verdict that they call for.
RecordingComparison compare_recordings(const Recording& a, const Recording& b,
                                       const CompareOptions& options = {});

// Run `a` has not stored its frozen tensors, but a replay of any length has them too. This is the
// `sought` of its plan, with `b` as its reference; and then what it has measured.
std::map<Digest, Digest> sought_in_replay(const Report& report, const Recording& a,
                                          const Recording& b);
void size_sought(Report& report, const Recording& a, const Recording& b, const Recording& replay);

// Sizes the first divergence between `a` and `b` with the values that `replay` has stored. It ran
// with `b` as its reference, and is a new sample: it may or may not have repeated `a`.
void size_first_divergence(RecordingComparison& comparison, const Recording& b,
                           const Recording& replay);

}  // namespace traindiff::compare
