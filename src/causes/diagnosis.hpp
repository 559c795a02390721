#pragma once

#include <string>
#include <vector>

#include "compare/runs/recording_comparison.hpp"

// What the recordings say beyond the verdict.
namespace traindiff::causes {

// Conflicts, and settings that the script overrode or made too late.
Findings warnings_of(const Recording& recording);

// Adds warnings and logs; likely causes where the runs differ or are NaN; and, where they agree,
// what they leaned on.
void add_findings(compare::RecordingComparison& comparison, const Recording& a, const Recording& b);

// Adds the cause for replicas that drift, if they do and it is not yet listed.
void add_drift_cause(const compare::RecordingComparison& comparison, std::vector<Cause>& causes);

// What the recordings suggest about a verdict of "different", best first.
std::vector<Cause> causes_of(const compare::RecordingComparison& comparison, const Recording& a,
                             const Recording& b);

// The report on a run that failed. An op that deterministic mode refused is a finding.
Report failure_report(const Recording& run, const std::string& label, const Settings& environment);

}  // namespace traindiff::causes
