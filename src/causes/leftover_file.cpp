// A file that one run leaves changes the next.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "workspace/launch_journal.hpp"
#include "workspace/saved_files.hpp"

namespace traindiff::causes {
namespace {

void suspect(const Evidence& evidence, Suspects& suspects) {
  std::map<std::string, int64_t> read_by_a;
  for (const auto& read : evidence.a.notes<note::Read>()) read_by_a[read.path] = read.changed;
  std::set<std::string> written_by_a;
  for (const auto& write : evidence.a.notes<note::Write>()) written_by_a.insert(write.path);
  for (const auto& read : evidence.b.notes<note::Read>()) {
    const bool is_new = !read_by_a.contains(read.path);
    const bool was_rewritten = is_new || read_by_a[read.path] != read.changed;
    // A worker may read what its own run has just written.
    const bool is_from_before = read.changed < evidence.b.manifest().started_ns;
    if (!written_by_a.contains(read.path) || !was_rewritten || !is_from_before) continue;
    const std::string name =
        fs::path(read.path).lexically_proximate(evidence.b.manifest().directory);
    const Cause cause =
        new_cause(CauseId::kLeftoverFile,
                  evidence.with_symptom(fmt::format("the first run {} {}, and the second read it",
                                                    is_new ? "made" : "rewrote", name)));
    const bool is_users = !name.starts_with("..") && read.at;
    suspects.push_back(
        {is_users ? Tier::kFitting : Tier::kContradicted, placed(cause, read.at, evidence.b)});
  }
}

template <typename Note>
bool place_at_file(Cause& cause, const Recording& run, const std::set<fs::path>& created) {
  std::vector<Note> uses = run.notes<Note>();
  // An output folder is asked for too, but it is files that are read back.
  std::stable_partition(uses.begin(), uses.end(), [&](const Note& use) {
    const auto next = created.upper_bound(use.path);
    return next == created.end() || !workspace::is_within(*next, use.path);
  });
  for (const Note& use : uses) {
    if (!created.contains(use.path) || !use.at) continue;
    const std::string name = fs::path(use.path).lexically_proximate(fs::current_path());
    place_at(cause, use.at, run);
    cause.summary = fmt::format("{}, left by one run, changes the next run", name);
    cause.fix = fmt::format(
        "rm -r {}  # between runs; or make the script behave the same with and without it",
        shell_quoted(name));
    return true;
  }
  return false;
}

// The line that asks for a created file; or else the one that reads it, or that writes it.
void locate(Cause& cause, const NeededPin& needed) {
  const experiment::ProcessLaboratory::Series& series = needed.laboratory.series(needed.released());
  if (!series.differing) return;
  const Recording asking = needed.laboratory.run({.pins = needed.released(),
                                                  .requests = RequestList().add(request::Asking()),
                                                  .label = "finding the line"});
  std::set<fs::path> created;
  for (const auto& write : series.reference->notes<note::Write>()) created.insert(write.path);
  for (const workspace::SavedFile& file : workspace::saved_files_of(*series.reference))
    created.insert(fs::absolute(file.name));
  if (place_at_file<note::Asked>(cause, asking, created) ||
      place_at_file<note::Read>(cause, *series.differing, created))
    return;
  place_at_file<note::Write>(cause, *series.reference, created);
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_leftovers) return {};
  return {{.pin = {"files of earlier runs removed", experiment::Reach::kFiles},
           .cause = new_cause(CauseId::kLeftoverFile),
           .locate = locate}};
}

}  // namespace

Definition define_leftover_file() {
  return {
      .summary = "a file left by one run changes the next run",
      .fix = "remove the file between runs, or draw the same random numbers with and without it",
      .suspect = suspect,
      .pins = pins,
      .can_outlast_its_pins = true};
}

}  // namespace traindiff::causes
