#include "causes/thread_pins.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "causes/locators/place.hpp"

namespace traindiff::causes {
namespace {

// The threads and processes that Python code started, or the Pythons that a shell did.
size_t workers_of(const Recording& run) {
  return run.notes<note::Worker>().size() + std::max<size_t>(run.notes<note::Python>().size(), 1) -
         1;
}

// A script may size its own pool by the number of threads, and one worker races with nobody.
bool keeps_its_workers(Cause& cause, const NeededPin& needed) {
  const Recording& released = *needed.laboratory.series(needed.released()).reference;
  const size_t usual = workers_of(released);
  const size_t pinned = workers_of(*needed.laboratory.series(needed.sufficient).reference);
  if (pinned >= usual) return true;
  cause = new_cause(CauseId::kRace, fmt::format("{}; but with one thread the script also starts {} "
                                                "instead of {}, so the cause may not be a kernel",
                                                cause.evidence, counted(pinned, "worker"), usual));
  for (const auto& start : released.notes<note::Concurrency>()) place_at(cause, start.at, released);
  return false;
}

// On one core the script's own workers hardly race either.
bool has_no_workers(Cause& cause, const NeededPin& needed) {
  const Recording& released = *needed.laboratory.series(needed.released()).reference;
  const auto start = released.first<note::Concurrency>();
  if (!start) return keeps_its_workers(cause, needed);
  cause = placed(
      new_cause(CauseId::kRace, cause.evidence + "; but the script also starts " +
                                    spelling(start->what) + ", so the cause may not be a kernel"),
      start->at, released);
  return false;
}

CausePin pin_for(experiment::Pin pin, const std::string& subject, const std::string& fix) {
  Cause cause = new_cause(CauseId::kParallelKernel, "", subject);
  cause.fix = fix;
  return {.pin = std::move(pin), .cause = std::move(cause), .confirm = keeps_its_workers};
}

CausePin setting_to_one(const std::string& label, const std::vector<std::string>& names) {
  const auto apply = [names](launch::Setup& setup, bool) {
    for (const std::string& name : names) setup.set(name, "1");
  };
  return pin_for({label, experiment::Reach::kEverything, apply}, label,
                 joined(names, "=1 ") + "=1  # before the command");
}

CausePin on_one_core(const std::string& label, experiment::Reach reach, bool is_confined,
                     const std::string& fix) {
  const request::Native request{request::Native::Source::kCores, is_confined ? 1 : 0};
  return pin_for({label, reach, asking_for(request)}, label, fix);
}

}  // namespace

std::vector<CausePin> thread_pins(const FirstRuns& runs) {
  std::vector<CausePin> pins = {
      setting_to_one("one thread", {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"})};
  pins.front().cause.subject.clear();
  pins.front().pin.apply = [set = pins.front().pin.apply](launch::Setup& setup, bool) {
    set(setup, false);
    setup.requests.add(request::Hold{request::Hold::Setting::kThreads});
  };
  for (const auto& [package, variable] : {std::pair("numba", "NUMBA_NUM_THREADS"),
                                          {"polars", "POLARS_MAX_THREADS"},
                                          {"jax", "PJRT_NPROC"},
                                          {"tensorflow", "TF_NUM_INTRAOP_THREADS"}}) {
    if (runs.first.has_package(package))
      pins.push_back(setting_to_one(fmt::format("one thread for {}", package), {variable}));
  }
  pins.push_back(setting_to_one("one thread for Rayon", {"RAYON_NUM_THREADS"}));
  // It also holds a library that tells OpenMP how many threads to take.
  pins.push_back(setting_to_one("OpenMP limited to one thread", {"OMP_THREAD_LIMIT"}));
  pins.push_back(on_one_core("libraries shown one core", experiment::Reach::kEverything, false,
                             "limit this library to one thread, with its own setting"));
  pins.push_back(
      on_one_core("one core", experiment::Reach::kUnused, true,
                  "taskset -c 0  # before the command; or give this library one thread"));
  pins.back().confirm = has_no_workers;
  return pins;
}

}  // namespace traindiff::causes
