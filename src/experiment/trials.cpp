#include "experiment/trials.hpp"

#include <algorithm>

#include "compare/runs/recording_comparison.hpp"
#include "experiment/durations.hpp"
#include "tensor/file.hpp"
#include "workspace/redo.hpp"

namespace traindiff::experiment {

Trials::Trials(launch::RunRequest request, const std::string& out, bool keep, Clock& clock)
    : workspace_(out),
      request_(std::move(request)),
      guard_(workspace_.folder(), request_.setup.environment()),
      keep_(keep),
      schedule_(clock) {
  request_.workspace = workspace_.folder();
}

void Trials::set_budget(std::optional<double> seconds) {
  schedule_.set_budget(seconds);
  progress_.set_budget(seconds);
}

void Trials::change_request(launch::RunRequest request) {
  request.durations.merge(request_.durations);
  request_ = std::move(request);
}

Recording Trials::run(const launch::RunRequest& request, const Recording* after) {
  Recording recording = launch(request, after);
  // Only its end has shown that the command does not train, so the limit was not applied.
  const bool is_first =
      has_passes_only_.try_emplace(request.command, recording.is_of_passes()).second;
  if (is_first && recording.is_of_passes() && request.plan.step_limit &&
      recording.steps() > *request.plan.step_limit && after == nullptr)
    recording = launch(request, after);
  if (!request.plan.reference.empty()) settle_durations(request, recording);
  return recording;
}

Recording Trials::launch(launch::RunRequest request, const Recording* after) {
  const std::optional<double> left = schedule_.seconds_left();
  const bool ends_with_budget = left && (!request.timeout || *left < *request.timeout);
  if (ends_with_budget) request.timeout = left;
  if (steps_ > 0 && !request.plan.step_limit) request.expected_steps = steps_;
  request.durations = request_.durations;
  if (const auto known = has_passes_only_.find(request.command); known != has_passes_only_.end())
    request.plan.passes_are_steps |= known->second;
  request.is_rerun_later = request.plan.reference.empty() && request.plan.value_budget == 0;
  if (after == nullptr || !hands_on_files_ || !has_left_files(*after)) {
    guard_.reset();
  } else {
    guard_.reset_to(after->folder() == latest_.first ? latest_.second : held_.at(after->folder()));
  }

  guard_.hide(request.hidden);
  if (prepare_) prepare_(request);

  const workspace::FileGuard::Launch ledger = guard_.begin(request.setup.environment());
  progress_.begin(request.label,
                  request.expected_steps ? request.expected_steps : request.plan.step_limit);
  request.while_running = [this](int64_t steps) { progress_.tick(steps); };
  Recording recording = launch::record_run(request, workspace_.next_run(), *ledger);
  progress_.end();
  schedule_.note_end_of_run();
  let_downloads_stay(*ledger);
  latest_ = {recording.folder(), ledger};
  if (ledger->has_left_files()) left_files_.insert(recording.folder());
  if (keep_ && !first_) {
    first_ = ledger;
    hold_latest();
  }
  const Outcome& outcome = recording.manifest().outcome;
  if (ends_with_budget && outcome.timed_out && outcome.seconds >= *left) throw BudgetSpent();
  steps_ = std::max(steps_, recording.steps());
  return recording;
}

void Trials::hold_latest() {
  if (held_.insert(latest_).second) workspace::save_result(*latest_.second);
}

bool Trials::has_left_files(const Recording& run) const {
  return left_files_.contains(run.folder());
}

// What two runs have put into a cache alike is no draw of either.
void Trials::let_downloads_stay(workspace::LaunchLedger& launch) {
  for (const auto& [path, file] : launch.history().present()) {
    if (!file->is_made || file->stays || file->replaces_old || !launch.caches().may_hold(path))
      continue;
    const workspace::FileStatus status = workspace::status_of(path);
    if (!status.is_file() && !status.is_link()) continue;
    const Digest digest = status.is_link() ? digest_of_text(file->target)
                                           : digest_of(tensor_of_bytes(open_source(path)));
    const auto [known, is_new] = possible_downloads_.try_emplace(path, digest);
    if (!is_new && known->second == digest) launch.leave(*file);
  }
}

// Where only numbers differ that could be durations, and their names do not tell.
void Trials::settle_durations(const launch::RunRequest& request, Recording& run) {
  if (run.manifest().artifacts.saved == 0 || !can_set_clock(request, run)) return;
  const Recording reference(request.plan.reference);
  std::set<std::string> keys = compare::compare_files(reference, run).possible_durations;
  std::erase_if(keys, [&](const std::string& key) { return tested_as_durations_.contains(key); });
  if (keys.empty() || compare::find_divergence(reference, run).differs()) return;
  tested_as_durations_.insert(keys.begin(), keys.end());
  hold_latest();  // The caller may yet start a run on its files.
  const std::set<std::string> found = durations_among(
      keys, request, [&](const launch::RunRequest& each) { return launch(each, nullptr); });
  if (found.empty()) return;
  request_.durations.insert(found.begin(), found.end());
  Manifest manifest = run.manifest();
  manifest.artifacts.durations = request_.durations;
  manifest.save(run.folder());
  run = Recording(run.folder());
}

void Trials::finish(Report& report) {
  if (first_) {
    guard_.reset_to(first_);
    guard_.keep();
  }
  guard_.reset();
  report.warnings.add_quoted(workspace::warnings_about(guard_.take_left()));
  if (report.verdict != Verdict::kDifferent || workspace::bytes_below(folder()) > request_.disk)
    workspace::remove_values_of_runs(folder());
}

bool was_put_off(const Recording& first, const Recording& later) {
  const Manifest& manifest = later.manifest();
  if (!manifest.artifacts.used_leftovers) return false;
  if (manifest.outcome.failed()) return !manifest.outcome.timed_out;
  if (later.has_trained() || (later.steps() > 0 && later.steps() == first.steps())) return false;
  const Facts files = compare::compare_files(first, later).report.facts;
  return !files.differs &&
         (first.steps() > 0 || !files.compared || !manifest.artifacts.idle_on.empty());
}

}  // namespace traindiff::experiment
