#include "commands/replay/replay.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/secret_text.hpp"
#include "causes/definition.hpp"
#include "causes/diagnosis.hpp"
#include "compare/runs/departure.hpp"
#include "launch/settings/knobs.hpp"
#include "workspace/launch_journal.hpp"

namespace traindiff::commands {
namespace {

bool is_redacted(const std::string& text) { return text.find(kRedacted) != std::string::npos; }

// The settings that bear on results are the recording's, and the rest of the environment today's.
launch::Setup setup_of(const Manifest& manifest, const std::vector<std::string>& assignments) {
  Settings inherited = launch::current_environment();
  launch::Profile profile{.name = manifest.profile, .seed = manifest.seed};
  for (const launch::Knob& knob : launch::all_knobs()) inherited.erase(knob.name);
  for (const auto& [name, value] : manifest.environment) {
    if (is_redacted(value)) continue;
    if (manifest.pinned.contains(name)) {
      inherited.erase(name);
      profile.settings[name] = value;
    } else if (launch::find_knob(name) != nullptr) {
      inherited[name] = value;
    }
  }
  profile.settings.insert(manifest.switches.begin(), manifest.switches.end());
  launch::Setup setup = launch::resolve_setup(profile, assignments, std::move(inherited));
  // What the user had set was there for the script to find.
  std::erase_if(setup.defaults,
                [&](const std::string& name) { return !manifest.defaults.contains(name); });
  return setup;
}

std::vector<fs::path> made_by(const Manifest& manifest) {
  std::vector<fs::path> paths;
  const fs::path here = fs::current_path();
  if (here != manifest.directory) return paths;
  for (const std::string& name : manifest.artifacts.made) {
    const fs::path path = (here / name).lexically_normal();
    std::error_code ignored;
    if (path != here && workspace::is_within(path, here) &&
        fs::exists(fs::symlink_status(path, ignored)))
      paths.push_back(path);
  }
  return paths;
}

std::string words_for(const note::Chance& line) {
  static constexpr std::array kWords = {"seeds of the global generators",
                                        "OS randomness",
                                        "clock readings",
                                        "process ids",
                                        "the hash seed",
                                        "the order of folder listings",
                                        "the order of workers' results"};
  static_assert(kWords.size() == spellings(note::Chance::Source()).size());
  return kWords.at(static_cast<size_t>(line.source));
}

bool is_hash_seed(const note::Chance& line) { return line.source == note::Chance::Source::kHashes; }

void add_what_was_given(Report& report, const Tapes& tapes, const Recording& recorded,
                        const Recording& replayed) {
  // Python takes the hash seed as it starts, so a command that sets one cannot be given it.
  std::vector<note::Chance> changed;
  if (report.verdict != Verdict::kIdentical) changed = tapes.differing_from(Tapes(replayed));
  const bool has_own_hashes = std::any_of(changed.begin(), changed.end(), is_hash_seed);
  finding::Names given;
  finding::Names lacking;
  for (const note::Chance& line : tapes.lines())
    add_once(has_own_hashes && is_hash_seed(line) ? lacking : given, words_for(line));
  if (report.verdict == Verdict::kIdentical)
    return report.qualifiers.add_names<finding::ChanceGivenBack>(given);
  report.notes.add_names<finding::ChanceGivenBack>(given);
  if (!recorded.has<note::Python>() || recorded.manifest().version == 1)
    report.notes.add(finding::RecordingHasNoChance());
  for (const Recording* run : {&recorded, &replayed}) {
    for (const auto& lack : run->notes<note::Unreplayed>())
      add_once(lacking, lack.at ? lack.what + " at " + lack.at.text() : lack.what);
  }
  report.notes.add_names<finding::ChanceNotGiven>(lacking);
}

// What has been given back is not why the runs part.
void drop_replayed_causes(Report& report, const Recording& recorded,
                          const causes::Evidence& evidence) {
  const std::vector<note::Chance> lines = recorded.notes<note::Chance>();
  std::erase_if(report.causes, [&](const Cause& cause) {
    const std::optional<causes::ByReplay>& how = causes::definition_of(cause.id).by_replay;
    if (!how || cause.id == CauseId::kRace) return false;
    const auto is_own = [&](const note::Chance& line) {
      return line.source == how->source &&
             (how->cause == nullptr || causes::is_same_cause(how->cause(line), cause));
    };
    const std::vector<note::Chance> changed = evidence.changed_chance(how->source);
    const bool was_given = std::any_of(lines.begin(), lines.end(), is_own);
    return was_given && std::none_of(changed.begin(), changed.end(), is_own);
  });
}

Report judge_failure(const Recording& recorded, const Recording& replayed,
                     const Settings& secrets) {
  Report report = causes::failure_report(replayed, "the replay", secrets);
  const std::string how = replayed.manifest().outcome.description();
  if (how == recorded.manifest().outcome.description() && recorded.steps() == replayed.steps() &&
      !compare::find_divergence(recorded, replayed).differs()) {
    report.verdict = Verdict::kInconclusive;
    report.headline = finding::ReplayFailsAlike{how, replayed.steps()};
  }
  return report;
}

// The question is whether the run is back, and a run that diverged to NaN is the one to get back.
void accept_equal_nans(Report& report) {
  if (!compare::is_equal_but_nan(report)) return;
  report.notes.add(finding::BothHaveNan{report.facts.doubts.front().as<finding::NanHides>()->step});
  report.facts.doubts.clear();
  report.reason = {};
  conclude(report);
}

Report judge(const Recording& recorded, const Recording& replayed) {
  compare::RecordingComparison comparison = compare::compare_recordings(recorded, replayed);
  Report& report = comparison.report;
  accept_equal_nans(report);
  causes::add_findings(comparison, recorded, replayed);
  if (report.verdict == Verdict::kIdentical)
    report.headline = finding::ReplayAgrees{scope_of(report)};
  if (report.verdict == Verdict::kDifferent) {
    const std::optional<Divergence>& first = report.first_divergence;
    report.headline = finding::ReplayDeparts{first && !first->at_exit ? first->step : std::nullopt};
    drop_replayed_causes(report, recorded, {recorded, replayed, comparison});
  }
  return std::move(report);
}

}  // namespace

Recording open_for_replay(const fs::path& folder) {
  refuse_unbegun_recording(folder);
  if (!is_recording(folder)) {
    throw Error(
        fmt::format("{} is not a recording; make one with: traindiff record --out DIR -- CMD",
                    folder.string()));
  }
  Recording recorded(fs::canonical(folder));
  if (recorded.manifest().marked)
    throw Error(folder.string() +
                " records only a marked training inside a program; record the whole command");
  if (recorded.launchers().size() > 1) {
    throw Error(
        fmt::format("{} was recorded by {} `traindiff record` processes, and replay supports only "
                    "one; record the job on one machine",
                    folder.string(), recorded.launchers().size()));
  }
  return recorded;
}

launch::RunRequest request_to_replay(const Recording& recorded, std::vector<std::string> command,
                                     const std::vector<std::string>& assignments) {
  const Manifest& manifest = recorded.manifest();
  if (command.empty()) command = manifest.command;
  if (command.empty() ||
      (command == manifest.command && std::any_of(command.begin(), command.end(), is_redacted))) {
    throw Error(
        "the recorded command contained a secret, which was not stored; give the command after --");
  }
  launch::RunRequest request{.command = std::move(command),
                             .setup = setup_of(manifest, assignments),
                             .plan = {.every = manifest.every},
                             .artifacts = manifest.artifacts.patterns,
                             .ignored = manifest.artifacts.ignored,
                             .durations = manifest.artifacts.durations,
                             .per_rank = manifest.per_rank};
  if (manifest.outcome.stopped) request.plan.step_limit = recorded.steps();
  request.plan.passes_are_steps = recorded.is_of_passes();
  return request;
}

Report replay(experiment::Trials& trials, const Recording& recorded) {
  const Tapes tapes(recorded);
  launch::RunRequest request = trials.request();
  for (const note::Chance& line : tapes.lines()) request.given.add(tapes, line);
  request.setup.requests.add(request::Replay{.is_whole = true});
  request.setup.made_up_times = {static_cast<double>(recorded.manifest().started_ns) / 1e9};
  // With --keep, a hidden file that the run did not write again would be lost.
  if (!trials.keeps()) request.hidden = made_by(recorded.manifest());
  request.plan.reference = recorded.folder();
  request.expected_steps = recorded.steps();
  trials.progress().plan("replaying the recording", 1);
  const Recording replayed = trials.run(request);

  Report report = replayed.manifest().outcome.failed()
                      ? judge_failure(recorded, replayed, request.secrets())
                      : judge(recorded, replayed);
  add_what_was_given(report, tapes, recorded, replayed);
  if (report.verdict != Verdict::kIdentical) {
    finding::Names hidden;
    for (const fs::path& path : request.hidden)
      hidden.push_back(path.lexically_proximate(fs::current_path()));
    report.notes.add_names<finding::FilesHidden>(hidden);
  }
  report.launches = trials.launches();
  return report;
}

}  // namespace traindiff::commands
