#include "commands/compare/inference/sides.hpp"

#include <algorithm>

#include "workspace/disk.hpp"

namespace traindiff::commands::parity::inference {
namespace {

// A, B and a rerun lie on the disk at once, beside the layers of a few passes.
constexpr int64_t kSharesOfRoom = 5;

}  // namespace

Sides::Sides(experiment::Trials& trials, std::array<std::vector<std::string>, 2> commands)
    : trials_(trials), commands_(std::move(commands)) {
  const uint64_t room = workspace::room_in(trials.folder(), trials.request().disk);
  value_budget_ = std::max<int64_t>(1, static_cast<int64_t>(room) / kSharesOfRoom);
  fs::create_directories(grafts());
}

Sides::~Sides() {
  std::error_code ignored;
  fs::remove_all(scratch(), ignored);
}

Log Sides::run(Side side, const Launch& launch) {
  Log& first = first_.at(static_cast<size_t>(side));
  const std::vector<int64_t>& traced = launch.traced.with_layers;
  launch::RunRequest request = trials_.request();
  request.command = commands_.at(static_cast<size_t>(side));
  request.label = name_of(side) + (launch.purpose.empty() ? "" : ", " + launch.purpose);
  request.describes_files = traced.empty();
  add_comparison_settings(request.setup, scratch() / "jax-cache");
  request.setup.requests.add(launch.traced);
  if (launch.jitter_bits) request.setup.requests.add(request::Jitter{*launch.jitter_bits});
  std::optional<int64_t> steps = request.plan.step_limit;
  if (first && first->recording().manifest().outcome.stopped) steps = first->recording().steps();
  if (!traced.empty()) steps = *std::max_element(traced.begin(), traced.end());
  request.plan = {.step_limit = steps,
                  .passes_are_steps = true,
                  .value_budget = first ? INT64_MAX : value_budget_,
                  .given = launch.has_grafts ? grafts() : fs::path(),
                  .lender = first ? first->recording().folder() : fs::path()};
  // B may well need what A has written, such as an exported model.
  Recording recording = trials_.run(request, side == Side::kB ? &first_[0]->recording() : nullptr);
  if (!first_[0]) trials_.hold_latest();
  require_steps(recording, side, request);
  if (!first) return first = std::make_shared<const PassLog>(std::move(recording));
  return {new PassLog(std::move(recording)), [](const PassLog* log) {
            workspace::remove_values(log->recording().folder());
            delete log;
          }};
}

}  // namespace traindiff::commands::parity::inference
