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

// Runs the two commands with every step's values stored.
class SideLauncher {
 public:
  SideLauncher(experiment::Trials& trials, std::array<std::vector<std::string>, 2> commands);

  // With `from_start`, from the values that have been written to `start_file()`.
  std::unique_ptr<FullRun> run(Side side, const std::string& purpose, bool from_start,
                               std::optional<int64_t> steps = std::nullopt);

  // From now on, large frozen tensors too. No later run needs an earlier one's values.
  void store_frozen();

  fs::path start_file() const { return trials_.folder() / "start.values"; }
  fs::path jax_cache() const { return trials_.folder() / "jax-cache"; }

  // What was left out because a run was stopped by a limit that the user did not set, if any.
  Finding unasked_limit(const FullRun& run) const;

 private:
  Recording launch(Side side, const launch::RunRequest& request);

  experiment::Trials& trials_;
  std::array<std::vector<std::string>, 2> commands_;
  std::optional<Recording> first_of_a_;
  int64_t value_budget_ = 0;
  bool stores_frozen_ = false;
  fs::path lender_;  // the first run of A, whose values no other run stores again
};

}  // namespace traindiff::commands::parity
