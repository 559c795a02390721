#include "compare/artifact_comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compare/artifact_files.hpp"

namespace traindiff {
namespace {

template <typename T>
void append(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

class Comparer {
 public:
  Comparer(const CompareOptions& options, ArtifactComparison& result)
      : options_(options), result_(result) {}

  void compare(const Artifact& a, const Artifact& b) {
    const bool by_tensors = a.is_checkpoint && b.is_checkpoint;
    Report report =
        by_tensors ? compare_checkpoints(open_checkpoint(a.path), open_checkpoint(b.path), options_)
                   : compare_checkpoints(bytes_of(a.path, a.name), bytes_of(b.path, a.name),
                                         CompareOptions());
    if (report.error == kNothingSelected) return;
    if (exit_status(report.verdict) == 2)
      result_.obstacle = a.name + ": " + report.headline + report.error;
    for (TensorRow& row : report.differing) {
      row.kind = Kind::kFile;
      row.file = a.name;
    }
    if (a.name != b.name)
      result_.notes.push_back(fmt::format("{} was compared with {}", a.name, b.name));
    result_.compared.push_back(a.name);
    result_.tensors += report.tensors;
    result_.elements += report.elements;
    append(result_.differing, report.differing);
    append(result_.scalars, report.scalars);
    append(result_.skipped, report.skipped);
  }

  // Names that hold a time or a run's id never match, so what is left is paired in its order.
  void pair(std::vector<Artifact> a, std::vector<Artifact> b) {
    std::erase_if(a, [&](const Artifact& left) {
      const auto right = std::find_if(
          b.begin(), b.end(), [&](const Artifact& other) { return other.name == left.name; });
      if (right == b.end()) return false;
      compare(left, *right);
      b.erase(right);
      return true;
    });
    if (a.size() == b.size()) {
      for (size_t i = 0; i < a.size(); ++i) compare(a[i], b[i]);
      return;
    }
    result_.obstacle = fmt::format(
        "only one of the runs wrote {}; a file that an earlier run left "
        "does not count, so remove it or have the command write it anew",
        (a.size() > b.size() ? a : b).front().name);
  }

 private:
  const CompareOptions& options_;
  ArtifactComparison& result_;
};

void check_patterns(const Recording& recording, ArtifactComparison& result) {
  const ArtifactList& list = recording.manifest().artifacts;
  for (const std::string& pattern : list.unmatched) {
    const auto has_matched = [&](const Launcher& launcher) {
      const ArtifactList& own = launcher.manifest.artifacts;
      return std::count(own.patterns.begin(), own.patterns.end(), pattern) >
             std::count(own.unmatched.begin(), own.unmatched.end(), pattern);
    };
    if (std::any_of(recording.launchers().begin(), recording.launchers().end(), has_matched))
      continue;
    const std::string text =
        fmt::format("--artifacts {} matched no file that the run wrote", shell_quoted(pattern));
    if (recording.manifest().outcome.stopped) {
      result.skipped.push_back(text + " before it was stopped");
    } else {
      result.obstacle =
          text + (list.stale.empty() ? "" : "; older files do not count: " + listed(list.stale));
    }
  }
}

}  // namespace

ArtifactComparison compare_artifacts(const Recording& a, const Recording& b,
                                     const CompareOptions& options) {
  ArtifactComparison result;
  try {
    Comparer(options, result).pair(artifacts_of(a), artifacts_of(b));
  } catch (const Error& error) {
    result.obstacle = error.what();
  }
  check_patterns(b, result);
  check_patterns(a, result);
  for (const auto& [name, digest] : a.manifest().artifacts.outside_verdict) {
    const Settings& in_b = b.manifest().artifacts.outside_verdict;
    if (in_b.contains(name) && in_b.at(name) != digest) result.differing_outside.push_back(name);
  }
  if (!result.scalars.empty())
    result.skipped.emplace_back("the scalars above, which differ but are not tensors");
  const std::vector<std::string>& stale = a.manifest().artifacts.stale;
  if (!stale.empty()) result.skipped.push_back(listed(stale) + ", which the run did not write");
  const std::vector<std::string>& beside = a.manifest().artifacts.beside_checkpoints;
  if (!beside.empty()) {
    result.skipped.push_back(listed(beside) + ": in a folder, only the checkpoints are compared");
  }
  return result;
}

}  // namespace traindiff
