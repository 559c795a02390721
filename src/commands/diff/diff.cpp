#include "commands/diff/diff.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/terminal.hpp"
#include "causes/diagnosis.hpp"
#include "compare/checkpoints/series_comparison.hpp"
#include "compare/layouts/relaid_comparison.hpp"
#include "compare/runs/step_history.hpp"
#include "formats/series.hpp"

namespace traindiff::commands {
namespace {

Report diff_recordings(const fs::path& a, const fs::path& b,
                       const compare::CompareOptions& options) {
  for (const fs::path& path : {a, b}) {
    if (is_recording(path)) continue;
    throw Error(fmt::format("{} {}; a recording can only be compared with another", path.string(),
                            fs::exists(path) ? "is not a recording" : "does not exist"));
  }
  const Recording first(a);
  const Recording second(b);
  compare::RecordingComparison comparison = compare::compare_recordings(first, second, options);
  causes::add_findings(comparison, first, second);
  comparison.report.history =
      compare::history_of(first, second, comparison.report.differing, options.filter);
  if (fs::equivalent(a, b)) comparison.report.warnings.add(finding::SameRecording());
  return std::move(comparison.report);
}

}  // namespace

Report diff(const DiffRequest& request) {
  for (const std::string& path : {request.a, request.b}) refuse_unbegun_recording(path);
  const bool relays = request.match_layouts || !request.map.empty();
  if (is_recording(request.a) || is_recording(request.b)) {
    if (relays)
      throw Error(
          "--match-layouts takes two checkpoints; for two trainings, use 'traindiff compare'");
    return diff_recordings(request.a, request.b, request.options);
  }
  ProgressBar bar;
  compare::CompareOptions options = request.options;
  options.progress = [&](double fraction) { bar.show("comparing", fraction); };
  if (relays) {
    const compare::MapFile map =
        request.map.empty() ? compare::MapFile() : compare::MapFile(request.map);
    const formats::Checkpoint a = formats::open_checkpoint(request.a);
    return compare::compare_across_layouts(a, formats::open_checkpoint(request.b), map, options);
  }
  std::vector<formats::Series> sides =
      formats::open_each({request.a, request.b}, [&] { bar.show("unpacking and reading", {}); });
  return compare::compare_series(std::move(sides[0]), std::move(sides[1]), options);
}

}  // namespace traindiff::commands
