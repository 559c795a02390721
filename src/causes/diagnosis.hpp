#pragma once

#include <string>
#include <vector>

#include "compare/runs/recording_comparison.hpp"

// What the recordings say beyond the verdict.
namespace traindiff {

// Conflicts, and settings that the script overrode or made too late.
std::vector<std::string> warnings_of(const Recording& recording);

// Adds warnings and logs; likely causes where the runs differ or are NaN; and, where they agree,
// what they leaned on.
void add_findings(RecordingComparison& comparison, const Recording& a, const Recording& b);

// Adds the cause for replicas that drift, if they do and it is not yet listed.
void add_drift_cause(const RecordingComparison& comparison, std::vector<Cause>& causes);

// What the recordings suggest about a verdict of "different", best first.
std::vector<Cause> causes_of(const RecordingComparison& comparison, const Recording& a,
                             const Recording& b);

// The whole report on two paths, of which at least one is a recording.
Report diff_recordings(const fs::path& a, const fs::path& b, const CompareOptions& options);

// The report on a run that failed. An op that deterministic mode refused is a finding.
Report failure_report(const Recording& run, const std::string& run_name,
                      const Settings& environment);

}  // namespace traindiff
