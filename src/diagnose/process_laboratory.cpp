#include "diagnose/process_laboratory.hpp"

#include <fmt/core.h>

namespace traindiff {

void ProcessLaboratory::begin_experiments(const Recording& first, const Recording& second) {
  interventions_ = Interventions(first, second);
  // A pin can hang a script: one that waits for the clock, or for a thread that never gets a turn.
  patience_ =
      15 + 8 * std::max(first.manifest().outcome.seconds, second.manifest().outcome.seconds);
  usual_steps_ = first.steps();
  // A training of under a second is left to finish, which also times its steps.
  for (const Training& training : first.trainings()) {
    worth_stopping_early_ |= training.step_seconds * static_cast<double>(training.updates) > 1;
  }
}

RunRequest ProcessLaboratory::request_for(PinSet pins, PinSet varied,
                                          const std::string& label) const {
  RunRequest request = trials_.request();
  interventions_.apply(pins, request.pins, varied);
  request.label = fmt::format("launch {}: {}", trials_.launches() + 1, label);
  if (!patience_) return request;
  request.timeout = request.timeout.value_or(*patience_);
  request.plan.store_final_values = false;
  return request;
}

Recording ProcessLaboratory::launch(const RunRequest& request, bool without_leftovers) {
  if (without_leftovers) return leftovers_.run_afresh(trials_, request);
  Recording recording = trials_.run(request);
  leftovers_.learn_from(recording);
  return recording;
}

Rerun ProcessLaboratory::rerun(PinSet pins) {
  Series& runs = series_[pins];
  const auto keep = [&](Recording recording) {
    for (const Training& training : recording.trainings()) {
      if (training.updates >= 3) runs.step_seconds.push_back(training.step_seconds);
    }
    runs.latest = std::move(recording);
  };
  RunRequest request = request_for(pins, 0, label_of(pins));
  if (!runs.reference) {
    keep(launch(request, /*without_leftovers=*/true));
    if (runs.latest->manifest().outcome.failed()) return {.failed = true};
    runs.reference = runs.latest;
    if ((pins & bit(Pin::kClock)) == 0) trials_.wait_for_next_second();
    request = request_for(pins, 0, label_of(pins));
  }
  request.plan.reference = runs.reference->folder();
  request.plan.stop_at_difference = worth_stopping_early_;
  request.plan.stale_byte = stale_byte_for(runs.reruns);
  // With files released, runs take turns at finding them and not, as a first and a second run do.
  const bool is_second_of_pair = ++runs.reruns % 2 == 1;
  keep(launch(request, (pins & bit(Pin::kFiles)) != 0 || !is_second_of_pair));
  const std::optional<uint64_t> departure = departure_of(*runs.reference, *runs.latest);
  if (departure > 0U && !runs.differing) runs.differing = runs.latest;
  return {.failed = !departure, .departure = departure.value_or(0)};
}

Recording ProcessLaboratory::run(const Special& special) {
  RunRequest request = request_for(special.pins, special.varied, special.label);
  request.pins.interventions.insert(request.pins.interventions.end(), special.words.begin(),
                                    special.words.end());
  request.plan.store_final_values |= special.keeps_values;
  if (special.step_limit) {
    request.plan.step_limit = special.step_limit;
  } else if (usual_steps_ > 0 && !request.plan.step_limit) {
    request.plan.step_limit = 2 * usual_steps_ + 1000;  // for a loop that waits for a varied clock
  }
  if (special.reference != nullptr) {
    request.plan.reference = special.reference->folder();
    request.plan.stop_at_difference = true;
  }
  // An output that is named after a made-up time or seed could later pass for the newest.
  const std::set<fs::path> earlier = leftovers_.paths();
  Recording recording = launch(request, /*without_leftovers=*/true);
  leftovers_.move_out_all_but(earlier);
  return recording;
}

}  // namespace traindiff
