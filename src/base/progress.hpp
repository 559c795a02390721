#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace traindiff::inline base {

// How far a command that launches programs has come, in words. It reads no clock and prints
// nothing: times are seconds since any fixed moment.
class LaunchTally {
 public:
  // `unit` is what is counted.
  explicit LaunchTally(std::string unit = "launch") : unit_(std::move(unit)) {}

  // A new phase, and the launches that are to follow until the command ends.
  void plan(std::string phase, int launches);
  // The same where their number is a guess. A proof's launches come on top.
  void estimate(std::string phase, int launches, int for_proof = 0);
  // The proof in progress needs about this many more launches; 0 ends it.
  void proving(int launches);
  void know(std::string found) { known_ = std::move(found); }
  void set_deadline(std::optional<double> time) { deadline_ = time; }

  void begin(std::string label, std::optional<int64_t> expected_steps, double now);
  void reach_step(int64_t step) { step_ = step; }
  void end(double now);

  // All of it on one line, for a log.
  std::string line(double now) const;
  // The count with the time left, the phase, and what is known.
  std::vector<std::string> lines(double now) const;
  // Of all expected launches; nothing while there is no telling.
  std::optional<double> fraction() const;

 private:
  int expected() const { return begun_ + planned_ + for_proof_; }
  std::optional<double> share_of_steps() const;
  std::optional<double> seconds_left(double now) const;
  std::string count_phrase(double now) const;
  std::string activity_phrase() const;

  std::string unit_;
  std::string phase_;
  std::string label_;
  std::string known_;
  int begun_ = 0;
  int planned_ = 0;
  int for_proof_ = 0;
  bool is_estimate_ = false;
  bool is_proving_ = false;
  bool is_running_ = false;
  int64_t step_ = 0;
  std::optional<int64_t> expected_steps_;
  double start_ = 0;                     // of the latest launch
  double last_end_ = 0;                  // of the one before it
  std::optional<double> usual_seconds_;  // of a launch, with the work before it
  std::optional<double> deadline_;
};

// Shows a tally on standard error: redrawn in place on a terminal and erased at the end, and
// elsewhere as one plain line at the start of each launch.
class LaunchProgress {
 public:
  enum class Where : uint8_t { kAnywhere, kTerminalOnly };

  explicit LaunchProgress(std::string unit = "launch", Where where = Where::kAnywhere)
      : tally_(std::move(unit)), where_(where) {}
  LaunchProgress(const LaunchProgress&) = delete;
  LaunchProgress& operator=(const LaunchProgress&) = delete;
  ~LaunchProgress();

  LaunchTally& tally() { return tally_; }
  void set_budget(std::optional<double> seconds);

  void begin(std::string label, std::optional<int64_t> expected_steps = std::nullopt);
  // Call it now and then while a launch runs, with the steps that it has taken.
  void tick(int64_t steps = 0);
  void end();

 private:
  double now() const;

  LaunchTally tally_;
  Where where_;
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  double next_draw_ = 0;
};

}  // namespace traindiff::inline base
