#include "experiment/process_laboratory.hpp"

#include <algorithm>
#include <thread>

#include "experiment/cold_start.hpp"
#include "experiment/proof.hpp"

namespace traindiff::experiment {

void ProcessLaboratory::begin_experiments(const Recording& first, const Recording& second,
                                          Pins pins) {
  pins_ = std::move(pins);
  // A pin can hang a script: one that waits for the clock, or for a thread that never gets a turn.
  // Deterministic kernels can be many times as slow, so it is each step that gets this long.
  patience_ =
      15 + 8 * std::max(first.manifest().outcome.seconds, second.manifest().outcome.seconds);
  usual_steps_ = first.steps();
  // A training of under a second is left to finish, which also times its steps.
  for (const Training& training : first.trainings()) {
    worth_stopping_early_ |= training.step_seconds * static_cast<double>(training.updates) > 1;
  }
}

std::optional<int64_t> ProcessLaboratory::limit_for(int64_t step) const {
  return worth_stopping_early_ && step < usual_steps_ ? std::optional(step) : std::nullopt;
}

launch::RunRequest ProcessLaboratory::request_for(PinSet pins, PinSet varied,
                                                  const std::string& label) const {
  launch::RunRequest request = trials_.request();
  if (starts_cold_) request.setup.requests.add(request::Cold());
  if (jostles_) request.setup.requests.add(request::Jostle());
  if (crowds_) {
    const unsigned cores = std::thread::hardware_concurrency();
    for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS"})
      request.setup.set(name, std::to_string(std::max(8U, cores + cores / 2)));
    request.setup.set("MKL_DYNAMIC", "FALSE");
  }
  pins_.apply(pins, request.setup, varied);
  request.label = label;
  if (!patience_) return request;
  if (!request.timeout) request.patience = patience_;
  request.plan.store_final_values = false;
  return request;
}

// With files released, reruns take turns at finding those of the first run and not. A proof needs
// one way throughout: with them if it is about them, and else without.
Recording ProcessLaboratory::launch(launch::RunRequest request, PinSet pins, PinSet tested) {
  Series& runs = series_[pins];
  const bool is_turn = tested == 0 ? runs.reruns % 2 == 0 : tested == pins_.with(Reach::kFiles);
  request.plan.reference = runs.reference->folder();
  request.plan.stop_at_difference = worth_stopping_early_;
  if (patience_) request.plan.room = 0;  // Experiments are judged by digests.
  request.plan.stale_byte = stale_byte_for(runs.reruns++);
  if (is_turn && (pins & pins_.with(Reach::kFiles)) == 0 && has_leftovers_ && !runs.is_put_off) {
    Recording on_top = trials_.run(request, &*runs.reference);
    uses_leftovers_ |= pins == 0 && on_top.manifest().artifacts.used_leftovers;
    runs.is_put_off = was_put_off(*runs.reference, on_top);
    // A failure that does not come back was not the files' doing.
    if (runs.is_put_off && on_top.manifest().outcome.failed())
      runs.is_put_off = trials_.run(request, &*runs.reference).manifest().outcome.failed();
    if (!runs.is_put_off) return on_top;
    has_leftovers_ = pins != 0;
  }
  return trials_.run(request);
}

std::optional<uint64_t> ProcessLaboratory::departure(const Recording& reference,
                                                     const Recording& rerun) const {
  return compare::departure_of(
      reference, rerun, patience_ ? compare::Doubtful::kExcused : compare::Doubtful::kNoVerdict);
}

bool ProcessLaboratory::first_runs_agree(PinSet left, PinSet right) {
  return departure(*series_[left].reference, *series_[right].reference) == 0U;
}

// Compiling is slow, so later runs stay cold only if something was timed, or if nothing else shows
// the difference.
Recording ProcessLaboratory::first_cold_rerun() {
  const auto again = [&] { return launch(request_for(0, 0, pins_.label(0)), 0, 0); };
  starts_cold_ = true;
  Recording cold = again();
  starts_cold_ = cold.has<note::Tuned>();
  if (starts_cold_ || departure(*series_[0].reference, cold).value_or(0) == 0) return cold;
  --series_[0].reruns;  // It is to find the files that the cold one did.
  Recording warm = again();
  starts_cold_ = departure(*series_[0].reference, warm) == 0U;
  return starts_cold_ ? cold : warm;
}

Rerun ProcessLaboratory::rerun(PinSet pins, PinSet tested) {
  Series& runs = series_[pins];
  const auto keep = [&](Recording recording) {
    for (const Training& training : recording.trainings()) {
      if (training.updates >= 3) runs.step_seconds.push_back(training.step_seconds);
    }
    runs.latest = std::move(recording);
  };
  if (!runs.reference) {
    launch::RunRequest first = request_for(pins, 0, pins_.label(pins));
    first.setup.requests.remove(request::Cold());  // A cache can differ from every cold run.
    keep(trials_.run(first));
    if (runs.latest->manifest().outcome.failed()) return {.failed = true};
    runs.reference = runs.latest;
    if (pins == 0) has_leftovers_ = trials_.has_left_files(*runs.reference);
    if (has_leftovers_ && (pins & pins_.with(Reach::kFiles)) == 0) trials_.hold_latest();
    runs.owes_wait = first.setup.made_up_times.empty();
  }
  // A seed from whole seconds needs a rerun in another second. The first rerun of several is
  // spared the wait, since it may differ anyway.
  const bool may_put_off = pins == 0 && runs.reruns == 0 && will_rerun_;
  if (!may_put_off && std::exchange(runs.owes_wait, false)) trials_.wait_for_next_second();
  const bool tries_cold =
      pins == 0 && runs.reruns == 0 && wants_cold_rerun(*runs.reference, trials_.request().setup);
  // A run of a proof ends a little after the step at which its cause has been seen to show.
  launch::RunRequest request = request_for(pins, 0, pins_.label(pins));
  const std::optional<int64_t> shows = series_[pins & ~tested].latest_parting;
  const std::optional<int64_t> limit =
      tested != 0 && shows && *shows < usual_steps_ ? limit_for(well_past(*shows)) : std::nullopt;
  if (limit) request.plan.step_limit = limit;
  keep(tries_cold ? first_cold_rerun() : launch(request, pins, tested));
  runs.whole_reruns += limit ? 0 : 1;
  const bool agrees_until_cut = limit && !runs.latest->manifest().outcome.failed() &&
                                !compare::parting_of(*runs.reference, *runs.latest, true);
  const std::optional<uint64_t> way =
      agrees_until_cut ? 0 : departure(*runs.reference, *runs.latest);
  if (way > 0U) {
    if (!runs.differing) runs.differing = runs.latest;
    runs.latest_parting = std::max<std::optional<int64_t>>(
        runs.latest_parting,
        compare::parting_of(*runs.reference, *runs.latest, true).value_or(compare::kAtTheEnd));
  }
  const bool is_released = (tested & ~pins) != 0;
  return {.failed = !way,
          .departure = way.value_or(0),
          .repeats_pinned = is_released && compare::agrees_so_far(*series_[pins | tested].reference,
                                                                  *runs.latest)};
}

Recording ProcessLaboratory::run(const Special& special) {
  launch::RunRequest request = request_for(special.pins, special.varied, special.label);
  request.setup.requests.add(special.requests);
  request.given = special.given;
  std::vector<double>& times = request.setup.made_up_times;
  times.insert(times.end(), special.made_up_times.begin(), special.made_up_times.end());
  request.plan.store_final_values |= special.keeps_values;
  if (special.step_limit) {
    request.plan.step_limit = special.step_limit;
  } else if (usual_steps_ > 0 && !request.plan.step_limit) {
    request.plan.step_limit = 2 * usual_steps_ + 1000;  // for a loop that waits for a varied clock
  }
  if (special.reference != nullptr) {
    request.plan.reference = special.reference->folder();
    request.plan.stop_at_difference = special.sought.empty() && !special.goes_on;
    request.plan.sought = special.sought;
  }
  return trials_.run(request);
}

}  // namespace traindiff::experiment
