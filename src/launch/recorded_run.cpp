#include "launch/recorded_run.hpp"

#include <fmt/core.h>

#include <fstream>

#include "base/text.hpp"
#include "launch/process/interrupt.hpp"
#include "launch/process/rank_watch.hpp"
#include "launch/process/shared_folder.hpp"
#include "launch/provenance/machine.hpp"
#include "launch/provenance/provenance.hpp"
#include "launch/settings/env_file.hpp"
#include "launch/settings/secrets.hpp"
#include "preload/programs.hpp"
#include "recording/layout.hpp"
#include "recording/log_reader.hpp"
#include "recording/value_index.hpp"
#include "workspace/run_outputs.hpp"

namespace traindiff::launch {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// How long a command may take to leave once its training has been stopped. A pool whose worker
// has exited waits for ever.
constexpr auto kTimeToLeave = 5s;

// The final state of a large model takes a while to write.
bool final_states_written(const fs::path& folder) {
  for (const auto& log : fs::directory_iterator(layout::logs(folder))) {
    const std::optional<Place> place = Place::parse(log.path().stem());
    if (!place || place->is_passes) continue;
    LogReader reader(log.path());
    while (reader.next()) {
    }
    if (!reader.has_ended()) return false;
  }
  return true;
}

Outcome watch(Process& process, const RunRequest& request, const fs::path& folder,
              workspace::LaunchLedger& ledger) {
  const Clock::time_point start = Clock::now();
  const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };

  RankWatch ranks(folder, request.shared ? request.workspace : folder);
  Clock::time_point last_running = start;
  int64_t steps = 0;
  double last_step = 0;  // seconds
  std::optional<Outcome> outcome;
  while (!(outcome = process.wait_for(ledger.is_in_demand() ? 5ms : 100ms))) {
    throw_if_interrupted();
    ledger.follow();
    const RunProgress progress = read_progress(folder);
    if (!progress.stopped) last_running = Clock::now();
    if (std::exchange(steps, progress.steps) < progress.steps && steps <= request.expected_steps)
      last_step = seconds();
    const bool timed_out = (request.timeout && seconds() >= *request.timeout) ||
                           (request.patience && seconds() - last_step >= *request.patience);
    const std::string dead_peer = ranks.dead_peer(progress);
    if (timed_out || !dead_peer.empty() ||
        (Clock::now() - last_running > kTimeToLeave && final_states_written(folder))) {
      outcome = process.terminate();
      outcome->timed_out = timed_out;
      outcome->waited_for = dead_peer;
      break;
    }
    if (request.while_running) request.while_running(progress.steps);
  }
  throw_if_interrupted();
  outcome->stopped = read_progress(folder).stopped;
  outcome->seconds = seconds();
  return *outcome;
}

Manifest manifest_of(const RunRequest& request) {
  const Settings environment = request.setup.environment();
  Manifest manifest{.command = storable_command(request.command, environment),
                    .directory = fs::current_path(),
                    .profile = request.setup.profile,
                    .seed = request.setup.seed,
                    .environment = storable_environment(environment),
                    .defaults = request.setup.defaults,
                    .switches = request.setup.switches,
                    .machine = describe_machine(),
                    .warnings = request.setup.warnings,
                    .every = request.plan.every,
                    .per_rank = request.per_rank,
                    .shared = request.shared,
                    .node = request.shared ? node_name(request.command, environment) : "",
                    .started_ns = std::chrono::system_clock::now().time_since_epoch() / 1ns,
                    .artifacts = {.patterns = request.artifacts,
                                  .ignored = request.ignored,
                                  .durations = request.durations}};
  for (const auto& [name, value] : request.setup.variables) manifest.pinned.insert(name);
  return manifest;
}

uint64_t room_for(const RunRequest& request) {
  const uint64_t room = workspace::room_in(request.workspace, request.disk);
  const uint64_t for_reruns = request.is_rerun_later ? request.disk / 10 : 0;
  return room - std::min(for_reruns, room / 2);
}

void collect(const workspace::LaunchLedger& ledger, const workspace::NamedFiles& named,
             const RunRequest& request, const fs::path& folder, Manifest& manifest) {
  const Recording so_far(folder, Recording::Extent::kOneLauncher);
  const SecretValues secrets(request.secrets());
  std::set<fs::path> logs;
  for (const auto& log : so_far.notes<note::LogFile>()) logs.insert(log.path);
  std::vector<std::string> uuids;
  for (const auto& uuid : so_far.notes<note::Uuid>()) uuids.push_back(uuid.start);
  workspace::collect_outputs(
      ledger, named,
      {.recording = folder,
       .reference = request.plan.reference,
       .keeps_copies = request.plan.store_final_values,
       .room = room_for(request),
       .has_trained = so_far.has_trained(),
       .made_optimizer = so_far.has<note::Optimizer>(),
       .logs = std::move(logs),
       .uuids = std::move(uuids),
       .made_up_times = request.setup.made_up_times,
       .without_secrets = [&](std::string text) { return secrets.hide(std::move(text)); }},
      manifest);
}

// The preloaded library hands a program that it cannot enter to the launcher, so such a command is
// started by one that it can.
void start_within_reach(ProcessSpec& spec) {
  const auto folders = spec.environment.find("PATH");
  preload::PathBuffer program;
  if (preload::find_program(spec.command.front().c_str(),
                            folders == spec.environment.end() ? nullptr : folders->second.c_str(),
                            program) &&
      preload::reach_of(program.data()) != preload::Reach::kLibrary)
    spec.command.insert(spec.command.begin(), {"/bin/sh", "-c", R"(exec "$0" "$@")"});
}

// After a typo in the command, the same --out must do again.
Process start_or_leave_nothing(const ProcessSpec& spec, const fs::path& folder,
                               const fs::path& workspace) {
  try {
    return Process(spec);
  } catch (const Error&) {
    std::error_code ignored;
    for (const fs::path& made : {layout::manifest(folder), layout::output(folder),
                                 layout::logs(folder), layout::live(folder)})
      fs::remove_all(made, ignored);
    if (folder != workspace) fs::remove(folder, ignored);
    throw;
  }
}

}  // namespace

Settings RunRequest::secrets() const {
  Settings known = with_secrets_of(command, setup.environment());
  // Scripts load this file themselves, so what it holds is not in the command's environment.
  try {
    if (std::error_code error; !fs::is_regular_file(".env", error)) return known;
    for (const auto& [name, value] : parse_env_file(read_file(".env"), ".env"))
      known[name + " in .env"] = value;
  } catch (const Error&) {
    return known;  // It is no file of ours to complain about.
  }
  return known;
}

std::string command_line_for(const std::string& verb, const RunRequest& request) {
  std::vector<std::string> words = request.options;
  words.emplace_back("--");
  words.insert(words.end(), request.command.begin(), request.command.end());
  return "traindiff " + verb + " " + storable_command_line(words, request.setup.environment());
}

ProcessSpec pinned_process(const std::vector<std::string>& command, const Setup& setup) {
  ProcessSpec spec{.command = command, .environment = agent_variables(setup)};
  spec.environment.merge(setup.environment());
  const auto aslr = setup.switches.find("aslr");
  spec.fixed_addresses = aslr != setup.switches.end() && aslr->second == "off";
  return spec;
}

Recording record_run(const RunRequest& request, const fs::path& folder,
                     workspace::LaunchLedger& ledger) {
  catch_interrupts();
  throw_if_interrupted();
  fs::create_directories(layout::logs(folder));
  fs::create_directories(layout::lanes(folder));
  Manifest manifest = manifest_of(request);
  ProcessSpec spec = pinned_process(request.command, request.setup);
  spec.environment[kRecordingVariable] = folder;
  if (request.follows_files) {
    for (const auto& [name, value] : preload_variables(request.setup))
      spec.environment[name] = value;
    spec.environment[preload::kLedgerVariable] = ledger.journal().folder();
  }
  if (request.capture_output) spec.output = layout::output(folder);
  if (spec.fixed_addresses && !can_fix_addresses()) {
    manifest.warnings.emplace_back("this system does not allow turning off address randomisation");
  }
  manifest.save(folder);
  Plan plan = request.plan;
  plan.is_guest = request.shared && folder != request.workspace;
  // The index counts the values of launchers that began earlier, which the room has left out.
  plan.room = static_cast<int64_t>(
      room_for(request) + (request.shared ? ValueIndex(request.workspace).stored_bytes() : 0));
  plan.room = std::min(plan.room, request.plan.room);
  plan.save(folder);
  if (request.setup.requests.has_any<request::Replay>()) request.given.save(folder);

  const workspace::NamedFiles named(request.artifacts, request.workspace);
  if (request.follows_files) start_within_reach(spec);
  const auto hide_secrets = [&] {
    if (request.capture_output) remove_secrets_from(layout::output(folder), request.secrets());
  };
  try {
    Process process = start_or_leave_nothing(spec, folder, request.workspace);
    manifest.outcome = watch(process, request, folder, ledger);
  } catch (const Error&) {
    hide_secrets();
    throw;
  }
  ledger.seal();
  hide_secrets();
  ledger.check_whole();
  ledger.describe_leftovers(manifest.artifacts);
  const SecretValues secrets(request.secrets());
  for (const std::string& path : ledger.made_below(manifest.directory))
    manifest.artifacts.made.push_back(secrets.hide(path));
  record_provenance(folder, manifest);
  if (request.describes_files && !manifest.outcome.failed())
    collect(ledger, named, request, folder, manifest);
  for (const auto& log : fs::directory_iterator(layout::logs(folder))) {
    manifest.logs[log.path().filename()] = log.file_size();
  }
  manifest.complete = true;
  manifest.save(folder);
  fs::remove_all(layout::live(folder));
  // The other launchers may not have finished.
  return Recording(folder,
                   request.shared ? Recording::Extent::kOneLauncher : Recording::Extent::kWhole);
}

Recording record_in_place(const RunRequest& request, const fs::path& folder) {
  workspace::LaunchLedger ledger(
      workspace::LaunchJournal::create(layout::ledger(folder),
                                       {.workspace = request.workspace, .keeps = false}),
      workspace::LibraryCaches(request.setup.environment()));
  return record_run(request, folder, ledger);
}

std::vector<std::string> output_tail(const Recording& recording, const Settings& environment) {
  constexpr std::streamoff kBytes = 64 << 10;
  constexpr size_t kLines = 12;
  constexpr size_t kLineWidth = 400;
  std::ifstream file(recording.output(), std::ios::ate);
  file.seekg(std::max<std::streamoff>(0, file.tellg() - kBytes));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  std::vector<std::string> lines;
  for (std::string line : split(without_secrets(text, environment), '\n')) {
    // Of a line that a progress bar redrew, keep what a terminal would show.
    line.erase(line.find_last_not_of(" \r") + 1);
    line.erase(0, line.rfind('\r') + 1);
    if (!line.empty()) lines.push_back(shortened(printable(line), kLineWidth));
  }
  if (lines.size() > kLines) lines.erase(lines.begin(), lines.end() - kLines);
  return lines;
}

}  // namespace traindiff::launch
