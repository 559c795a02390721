#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launch/given_chance.hpp"
#include "launch/process/process.hpp"
#include "launch/settings/setup.hpp"
#include "recording/plan.hpp"
#include "recording/recording.hpp"
#include "workspace/disk.hpp"
#include "workspace/launch_ledger.hpp"

namespace traindiff::launch {

struct RunRequest {
  std::vector<std::string> command;
  Setup setup;
  Plan plan;
  GivenChance given;             // for the request `Replay`
  std::vector<fs::path> hidden;  // files that the run is to start without
  std::vector<std::string> artifacts;
  std::vector<std::string> ignored;
  std::set<std::string> durations;  // see ArtifactList
  std::optional<double> timeout;    // seconds
  // As `timeout`, but it starts again with each of the `expected_steps`.
  std::optional<double> patience;
  uint64_t disk = workspace::kUsualDisk;  // for all of `workspace`
  bool is_rerun_later = false;            // so it leaves some room for what the reruns store
  fs::path workspace;                     // holds all our recordings
  bool capture_output = true;
  bool follows_files = true;    // with the ledger
  bool describes_files = true;  // for a verdict
  std::string label;            // what the launch is for, as progress shows it
  std::function<void(int64_t steps)> while_running;
  std::optional<int64_t> expected_steps;
  std::vector<std::string> per_rank;
  bool shared = false;               // other launchers may record into `workspace` too
  std::vector<std::string> options;  // the user's, that another command would need too

  // What to keep out of anything that quotes the command's output.
  Settings secrets() const;
};

// What to type to run `request`'s command under another of our commands, less any secret.
std::string command_line_for(const std::string& verb, const RunRequest& request);

// The command with its setup and the agent, not recorded.
ProcessSpec pinned_process(const std::vector<std::string>& command, const Setup& setup);

// Runs the command once and records it in `folder`. A command that fails still gives a recording.
// Throws an Error if it cannot start, and Interrupted once it has been stopped for Ctrl-C.
Recording record_run(const RunRequest& request, const fs::path& folder,
                     workspace::LaunchLedger& ledger);

// The same for the user's own run, whose changes to files are not undone.
Recording record_in_place(const RunRequest& request, const fs::path& folder);

// The last lines that the command printed, less the secrets of `environment`.
std::vector<std::string> output_tail(const Recording& recording, const Settings& environment);

}  // namespace traindiff::launch
