#include "experiment/trials.hpp"

#include <algorithm>
#include <thread>

#include "compare/runs/recording_comparison.hpp"
#include "experiment/durations.hpp"
#include "tensor/file.hpp"
#include "workspace/redo.hpp"

namespace traindiff {

using Seconds = std::chrono::duration<double>;

Trials::Trials(RunRequest request, const std::string& out, bool keep)
    : workspace_(out),
      request_(std::move(request)),
      guard_(workspace_.folder(), request_.setup.environment()),
      keep_(keep) {
  request_.workspace = workspace_.folder();
}

void Trials::set_budget(std::optional<double> seconds) {
  constexpr double kLongest = 1e9;  // what the clock's type can hold
  if (seconds) {
    deadline_ = Clock::now() +
                std::chrono::duration_cast<Clock::duration>(Seconds(std::min(*seconds, kLongest)));
  }
}

Recording Trials::run(const RunRequest& request, const Recording* after) {
  Recording recording = launch(request, after);
  if (!request.plan.reference.empty()) settle_durations(request, recording);
  return recording;
}

Recording Trials::launch(RunRequest request, const Recording* after) {
  bool ends_with_budget = false;
  if (deadline_) {
    const double left = Seconds(*deadline_ - Clock::now()).count();
    if (left <= 0) throw BudgetSpent();
    ends_with_budget = !request.timeout || left < *request.timeout;
    if (ends_with_budget) request.timeout = left;
  }
  if (steps_ > 0 && !request.plan.step_limit) request.expected_steps = steps_;
  request.durations = request_.durations;
  if (after == nullptr || !has_left_files(*after)) {
    guard_.reset();
  } else {
    guard_.reset_to(after->folder() == latest_.first ? latest_.second : held_.at(after->folder()));
  }

  const FileGuard::Launch ledger = guard_.begin(request.setup.environment());
  Recording recording = record_run(request, workspace_.next_run(), *ledger);
  last_end_ = Clock::now();
  let_downloads_stay(*ledger);
  latest_ = {recording.folder(), ledger};
  if (ledger->has_left_files()) left_files_.insert(recording.folder());
  if (keep_ && !first_) {
    first_ = ledger;
    hold_latest();
  }
  if (ends_with_budget && recording.manifest().outcome.timed_out) throw BudgetSpent();
  steps_ = std::max(steps_, recording.steps());
  return recording;
}

void Trials::hold_latest() {
  if (held_.insert(latest_).second) save_result(*latest_.second);
}

bool Trials::has_left_files(const Recording& run) const {
  return left_files_.contains(run.folder());
}

// What two runs have put into a cache alike is no draw of either.
void Trials::let_downloads_stay(LaunchLedger& launch) {
  for (const auto& [path, file] : launch.history().present()) {
    if (!file->is_made || file->stays || file->replaces_old || !launch.caches().may_hold(path))
      continue;
    const FileStatus status = status_of(path);
    if (!status.is_file() && !status.is_link()) continue;
    const Digest digest = status.is_link() ? digest_of_text(file->target)
                                           : digest_of(tensor_of_bytes(open_source(path)));
    const auto [known, is_new] = possible_downloads_.try_emplace(path, digest);
    if (!is_new && known->second == digest) launch.leave(*file);
  }
}

// Where only numbers differ that could be durations, and their names do not tell.
void Trials::settle_durations(const RunRequest& request, Recording& run) {
  if (run.manifest().artifacts.saved == 0 || !can_set_clock(request, run)) return;
  const Recording reference(request.plan.reference);
  std::set<std::string> keys = compare_files(reference, run).possible_durations;
  std::erase_if(keys, [&](const std::string& key) { return tested_as_durations_.contains(key); });
  if (keys.empty() || find_divergence(reference, run).differs()) return;
  tested_as_durations_.insert(keys.begin(), keys.end());
  hold_latest();  // The caller may yet start a run on its files.
  const std::set<std::string> found =
      durations_among(keys, request, [&](const RunRequest& each) { return launch(each, nullptr); });
  if (found.empty()) return;
  request_.durations.insert(found.begin(), found.end());
  Manifest manifest = run.manifest();
  manifest.artifacts.durations = request_.durations;
  manifest.save(run.folder());
  run = Recording(run.folder());
}

void Trials::wait_for_next_second() const {
  std::this_thread::sleep_until(std::chrono::ceil<std::chrono::seconds>(last_end_));
}

void Trials::finish(Report& report) {
  if (first_) {
    guard_.reset_to(first_);
    guard_.keep();
  }
  guard_.reset();
  for (std::string& warning : warnings_about(guard_.take_left()))
    report.warnings.push_back(std::move(warning));
}

bool was_put_off(const Recording& first, const Recording& later) {
  const Manifest& manifest = later.manifest();
  if (!manifest.artifacts.used_leftovers) return false;
  if (manifest.outcome.failed()) return !manifest.outcome.timed_out;
  if (later.steps() > 0) return false;
  const Facts files = compare_files(first, later).report.facts;
  return !files.differs &&
         (first.steps() > 0 || !files.compared || !manifest.artifacts.idle_on.empty());
}

}  // namespace traindiff
