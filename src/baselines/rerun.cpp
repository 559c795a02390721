#include "baselines/rerun.hpp"

#include "base/text.hpp"
#include "baselines/divergence.hpp"

namespace traindiff::baselines {
namespace {

// Version 1 held every file of a named folder in which it could read no checkpoint. Today one of
// them may be read as a checkpoint, and the others would then no longer count as named.
void name_files_held_as_bytes(const Baseline& baseline, std::vector<std::string>& patterns) {
  for (const Baseline::Part& part : baseline.parts) {
    const bool is_bytes = part.items.size() == 1 && part.items[0].tensor.name == "bytes";
    if (patterns.empty() || !is_bytes || part.file.starts_with("outside/")) continue;
    add_once(patterns, replaced(part.file, {{"[", "[[]"}, {"*", "[*]"}, {"?", "[?]"}}));
  }
}

}  // namespace

launch::RunRequest request_like(const Baseline& baseline, launch::RunRequest request) {
  std::optional<int64_t>& limit = request.plan.step_limit;
  if (!limit || *limit >= baseline.steps()) {
    // One step more shows a run that has become longer.
    limit = baseline.step_limit ? baseline.step_limit
            : limit             ? std::optional(baseline.steps() + 1)
                                : std::nullopt;
  }
  if (request.artifacts.empty()) request.artifacts = baseline.artifacts;
  if (!baseline.covers_files) name_files_held_as_bytes(baseline, request.artifacts);
  for (const std::string& pattern : baseline.ignored) add_once(request.ignored, pattern);
  request.plan.every = baseline.every;
  request.expected_steps = baseline.steps();
  return request;
}

compare::FileComparison compare_saved(const Baseline& stored, const Baseline& now) {
  const causes::Conditions& before = stored.conditions;
  const causes::Conditions& after = now.conditions;
  return compare::compare_files(
      stored.saved, now.saved, {},
      {.ignored = now.ignored,
       .settings_may_differ =
           std::tie(before.command, before.settings, before.machine, before.software) !=
           std::tie(after.command, after.settings, after.machine, after.software)});
}

bool departs_from(const Baseline& stored, const Recording& run) {
  const bool is_cut_short = run.manifest().outcome.stopped && run.steps() < stored.steps();
  const Baseline now = summarise_like(stored, run);
  return find_divergence(stored, now, is_cut_short).differs() ||
         (!is_cut_short && stored.covers_files && compare_saved(stored, now).report.facts.differs);
}

}  // namespace traindiff::baselines
