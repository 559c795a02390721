#include "commands/compare/launcher.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "causes/diagnosis.hpp"
#include "commands/compare/starts.hpp"
#include "recording/layout.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr int64_t kDefaultSteps = 100;
// A, B and two mirrored reruns lie on the disk at once, beside a start and the runs of one step.
constexpr int64_t kSharesOfRoom = 5;

Report failure_of(const Recording& recording, Side side) {
  return {.verdict = Verdict::kInconclusive,
          .headline = finding::SideGaveNothing{name_of(side)},
          .warnings = causes::warnings_of(recording),
          .logs = {layout::output(recording.folder()).string()}};
}

}  // namespace

std::string name_of(Side side) { return side == Side::kA ? "command A" : "command B"; }

// TF32 rounds far more coarsely than float32. JAX's cache spares reruns most of their compiling.
void add_comparison_settings(launch::Setup& setup, const fs::path& jax_cache) {
  setup.switches.emplace("torch.tf32", "off");
  const Settings variables = {{"NVIDIA_TF32_OVERRIDE", "0"},
                              {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
                              {"JAX_COMPILATION_CACHE_DIR", jax_cache.string()},
                              {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0"}};
  for (const auto& [name, value] : variables) {
    if (!setup.inherited.contains(name)) setup.variables.emplace(name, value);
  }
}

void require_steps(const Recording& recording, Side side, const launch::RunRequest& request) {
  const Settings environment = request.secrets();
  if (recording.manifest().outcome.failed())
    throw SideFailed{causes::failure_report(recording, request.label, environment)};
  Report failure = failure_of(recording, side);
  failure.output_tail = launch::output_tail(recording, environment);
  if (recording.steps() == 0) failure.reason = finding::NoStepToCompare();
  if (ValueIndex(recording.folder()).has_overflowed()) {
    failure.reason = finding::ValuesDoNotFit{request.disk};
    failure.output_tail.clear();
  }
  if (!recording.defect().empty()) failure.reason = finding::Quoted{recording.defect()};
  if (failure.reason) throw SideFailed{std::move(failure)};
}

SideLauncher::SideLauncher(experiment::Trials& trials,
                           std::array<std::vector<std::string>, 2> commands)
    : trials_(trials), commands_(std::move(commands)) {
  value_budget_ = std::max<int64_t>(
      1, static_cast<int64_t>(workspace::room_in(trials.folder(), trials.request().disk)) /
             kSharesOfRoom);
  fs::create_directories(given());
  fs::create_directories(grafts());
}

SideLauncher::~SideLauncher() {
  std::error_code ignored;
  fs::remove_all(scratch(), ignored);
}

// A rerun must not find its own checkpoint and resume. B may well need what A has written.
Recording SideLauncher::record(Side side, const launch::RunRequest& request) {
  if (side == Side::kB) return trials_.run(request, first_of_a_ ? &*first_of_a_ : nullptr);
  if (first_of_a_) return trials_.run(request);
  first_of_a_ = trials_.run(request);
  trials_.hold_latest();
  return *first_of_a_;
}

launch::RunRequest SideLauncher::request_for(Side side, const Launch& launch) {
  const std::optional<int64_t>& steps = launch.steps;
  launch::RunRequest request = trials_.request();
  request.command = commands_.at(static_cast<size_t>(side));
  request.label = name_of(side) + (launch.purpose.empty() ? "" : ", " + launch.purpose);
  request.artifacts.clear();
  request.describes_files =
      launch.purpose.empty();  // Only the commands as they are can be identical.
  add_comparison_settings(request.setup, scratch() / "jax-cache");
  request.setup.requests.add(conditions_.traced).add(standing(side).requests);
  request.setup.requests.add(launch.requests);
  request.plan = {.step_limit = steps ? steps : request.plan.step_limit.value_or(kDefaultSteps),
                  .store_frozen_values = stores_frozen_,
                  // It is A that decides how many steps fit.
                  .value_budget = steps ? INT64_MAX : value_budget_ * (side == Side::kA ? 1 : 2),
                  .start = launch.start.empty() ? standing(side).start : launch.start,
                  .lender = launch.like != nullptr ? launch.like->recording().folder() : lender_};
  if (side == Side::kB) request.plan.given = launch.has_grafts ? grafts() : given();
  for (const fs::directory_entry& file : fs::directory_iterator(given())) {
    const fs::path link = grafts() / file.path().filename();
    if (!fs::is_symlink(link)) fs::create_symlink(fs::absolute(file.path()), link);
  }
  return request;
}

Run SideLauncher::run(Side side, const Launch& launch) {
  const launch::RunRequest request = request_for(side, launch);
  const fs::path& start = request.plan.start;
  Recording recording = record(side, request);
  const bool only_calls =
      recording.steps() == 0 && recording.has<note::CallsModel>() && recording.defect().empty();
  if (only_calls && side == Side::kA) throw NeverTrains();
  require_steps(recording, side, request);
  Report failure = failure_of(recording, side);
  if (side == Side::kA && lender_.empty()) lender_ = recording.folder();
  try {
    auto run = std::make_unique<FullRun>(std::move(recording), standing(side).splits);
    if (const std::string tensor = start.empty() ? "" : first_not_started(start, *run);
        !tensor.empty()) {
      throw Error(fmt::format(
          "traindiff could not set the initial value of {}; it may share memory with another "
          "tensor. Start both sides from the same weights, and give --rtol and --atol",
          tensor));
    }
    return run;
  } catch (const Error& error) {
    failure.reason = finding::Quoted{error.what()};
    throw SideFailed{std::move(failure)};
  }
}

void SideLauncher::store_frozen() {
  stores_frozen_ = true;
  lender_.clear();
}

Finding SideLauncher::unasked_limit(const FullRun& run) const {
  if (!run.recording().manifest().outcome.stopped ||
      trials_.request().plan.step_limit == run.steps())
    return {};
  return finding::LaterSteps{run.steps(), run.steps() != kDefaultSteps};
}

}  // namespace traindiff::commands::parity
