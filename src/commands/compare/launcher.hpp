#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands/compare/tracks.hpp"
#include "experiment/trials.hpp"
#include "result/report.hpp"

namespace traindiff::commands::parity {

// Thrown when a launch gives nothing to compare.
struct SideFailed {
  Report report;
};

// Thrown when A turns out to call a model, and never to train it.
struct NeverTrains {};

std::string name_of(Side side);

// What both sides of any comparison are launched with.
void add_comparison_settings(launch::Setup& setup, const fs::path& jax_cache);

// Throws SideFailed unless the recording is whole, and has steps and all their values.
void require_steps(const Recording& recording, Side side, const launch::RunRequest& request);

using Run = std::unique_ptr<FullRun>;

// How one launch differs from the others of its side.
struct Launch {
  std::string purpose;  // "" for the command as it is
  std::optional<int64_t> steps;
  fs::path start;  // in place of the side's
  bool has_grafts = false;
  RequestList requests;
  const FullRun* like = nullptr;  // a run whose values it need not store again
};

// Runs the two commands with every step's values stored.
class SideLauncher {
 public:
  // What every later launch of a side gets.
  struct Standing {
    fs::path start;
    RequestList requests;
    Splits splits;
  };

  struct Conditions {
    std::array<Standing, 2> standing;
    request::Inspect traced{1, 3};
  };

  SideLauncher(experiment::Trials& trials, std::array<std::vector<std::string>, 2> commands);
  SideLauncher(const SideLauncher&) = delete;
  ~SideLauncher();

  Run run(Side side, const Launch& launch);
  Standing& standing(Side side) { return conditions_.standing.at(static_cast<size_t>(side)); }
  const Conditions& conditions() const { return conditions_; }
  void restore(const Conditions& conditions) { conditions_ = conditions; }

  // From now on, large frozen tensors too. No later run needs an earlier one's values.
  void store_frozen();
  // The steps whose layers and ops are recorded from now on.
  void trace(int64_t first, int64_t last) { conditions_.traced = {first, last}; }

  // These are removed in the end. Every run of B is given the files of the second; those with
  // grafts also the files of the third.
  fs::path scratch() const { return trials_.folder() / "scratch"; }
  fs::path given() const { return scratch() / "given"; }
  fs::path grafts() const { return scratch() / "grafts"; }
  const fs::path& folder() const { return trials_.folder(); }
  LaunchTally& progress() const { return trials_.progress(); }

  // What was left out because a run was stopped by a limit that the user did not set, if any.
  Finding unasked_limit(const FullRun& run) const;

 private:
  launch::RunRequest request_for(Side side, const Launch& launch);
  Recording record(Side side, const launch::RunRequest& request);

  experiment::Trials& trials_;
  std::array<std::vector<std::string>, 2> commands_;
  Conditions conditions_;
  std::optional<Recording> first_of_a_;
  int64_t value_budget_ = 0;
  bool stores_frozen_ = false;
  fs::path lender_;  // the first run of A, whose values no other run stores again
};

}  // namespace traindiff::commands::parity
