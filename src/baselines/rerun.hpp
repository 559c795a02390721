#pragma once

#include "baselines/baseline.hpp"
#include "compare/files/file_comparison.hpp"
#include "launch/recorded_run.hpp"

// Running a baseline's command again.
namespace traindiff::baselines {

// The run ends where the baseline's did, unless the user asks for less, and keeps the same things.
launch::RunRequest request_like(const Baseline& baseline, launch::RunRequest request);

// Other machines and other software may well write other settings beside equal results.
compare::FileComparison compare_saved(const Baseline& stored, const Baseline& now);

// Whether anything that both cover differs.
bool departs_from(const Baseline& stored, const Recording& run);

}  // namespace traindiff::baselines
