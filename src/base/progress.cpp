#include "base/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/terminal.hpp"
#include "base/text.hpp"

namespace traindiff::inline base {
namespace {

constexpr double kSecondsBetweenDraws = 0.1;
// Launches get shorter as a search learns where to stop them, so the latest count most.
constexpr double kWeightOfLatest = 0.4;
// Before that, start-up dominates the time.
constexpr double kLeastShareToExtrapolate = 0.1;

std::string time_phrase(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 100) return fmt::format("{} s", whole);
  const int64_t minutes = (whole + 30) / 60;
  if (minutes < 100) return fmt::format("{} min", minutes);
  return fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

}  // namespace

void LaunchTally::plan(std::string phase, int launches) {
  estimate(std::move(phase), launches);
  is_estimate_ = false;
}

void LaunchTally::estimate(std::string phase, int launches, int for_proof) {
  phase_ = std::move(phase);
  planned_ = std::max(0, launches);
  for_proof_ = for_proof;
  is_estimate_ = true;
  is_proving_ = false;
}

void LaunchTally::proving(int launches) {
  for_proof_ = launches;
  is_proving_ = launches > 0;
  is_estimate_ = true;
}

void LaunchTally::begin(std::string label, std::optional<int64_t> expected_steps, double now) {
  int& left = is_proving_ ? for_proof_ : planned_;
  is_estimate_ |= left == 0;
  left = std::max(0, left - 1);
  if (++begun_ == 1) last_end_ = now;
  label_ = std::move(label);
  expected_steps_ = expected_steps;
  step_ = 0;
  start_ = now;
  is_running_ = true;
}

void LaunchTally::end(double now) {
  const double seconds = now - last_end_;
  usual_seconds_ = std::lerp(usual_seconds_.value_or(seconds), seconds, kWeightOfLatest);
  last_end_ = now;
  is_running_ = false;
}

// A run that has gone past the expected steps has shown the expectation wrong.
std::optional<double> LaunchTally::share_of_steps() const {
  if (step_ == 0 || step_ > expected_steps_) return std::nullopt;
  return static_cast<double>(step_) / static_cast<double>(*expected_steps_);
}

std::optional<double> LaunchTally::seconds_left(double now) const {
  const double spent = now - start_;
  std::optional<double> each = usual_seconds_;
  if (const auto share = share_of_steps();
      share >= kLeastShareToExtrapolate && spent >= each.value_or(0))
    each = spent / *share;
  if (!each) return std::nullopt;
  const double in_this = is_running_ ? std::max(0.0, *each - spent) : 0;
  const double left = in_this + std::max(*each, is_running_ ? spent : 0) * (expected() - begun_);
  // An overdue last launch could end at any time.
  if (is_running_ && left == 0 && !share_of_steps()) return std::nullopt;
  return std::max(1.0, deadline_ ? std::min(left, *deadline_ - now) : left);
}

std::optional<double> LaunchTally::fraction() const {
  if (begun_ == 0) return std::nullopt;
  const double done = is_running_ ? begun_ - 1 + share_of_steps().value_or(0) : begun_;
  return done > 0 ? std::optional(done / expected()) : std::nullopt;
}

std::string LaunchTally::count_phrase(double now) const {
  const std::optional<double> left = seconds_left(now);
  return fmt::format("{} {} of {}{}{}", unit_, begun_, is_estimate_ ? "about " : "", expected(),
                     left ? ", about " + time_phrase(*left) + " left" : "");
}

std::string LaunchTally::activity_phrase() const {
  std::string phase = is_proving_ ? "proving a cause" : phase_;
  if (label_.empty() || label_ == phase) return phase;
  return phase.empty() ? label_ : phase + ": " + label_;
}

std::string LaunchTally::line(double now) const {
  return fmt::format("{}; {}{}", count_phrase(now), activity_phrase(),
                     known_.empty() ? "" : "; so far: " + known_);
}

std::vector<std::string> LaunchTally::lines(double now) const {
  std::string activity = activity_phrase();
  if (step_ > 0) activity += fmt::format(", step {}", step_);
  if (share_of_steps()) activity += fmt::format(" of {}", *expected_steps_);
  std::vector<std::string> all = {count_phrase(now),
                                  fmt::format("{} ({})", activity, time_phrase(now - start_))};
  if (!known_.empty()) all.push_back("so far: " + known_);
  return all;
}

LaunchProgress::~LaunchProgress() { erase_status(); }

double LaunchProgress::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - origin_).count();
}

void LaunchProgress::set_budget(std::optional<double> seconds) {
  tally_.set_deadline(seconds ? std::optional(now() + *seconds) : std::nullopt);
}

void LaunchProgress::begin(std::string label, std::optional<int64_t> expected_steps) {
  tally_.begin(std::move(label), expected_steps, now());
  if (wants_progress() && !can_draw_status() && where_ == Where::kAnywhere)
    tell(tally_.line(now()));
  next_draw_ = 0;
  tick();
}

void LaunchProgress::tick(int64_t steps) {
  tally_.reach_step(steps);
  if (!can_draw_status() || now() < next_draw_) return;
  next_draw_ = now() + kSecondsBetweenDraws;
  draw_status(tally_.fraction(), tally_.lines(now()));
}

void LaunchProgress::end() { tally_.end(now()); }

}  // namespace traindiff::inline base
