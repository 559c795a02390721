#include "commands/run/run.hpp"

#include <chrono>

#include "launch/process/interrupt.hpp"
#include "workspace/workspace.hpp"

namespace traindiff::commands {
namespace {

// Only a recorded run knows its steps.
Outcome count_steps(launch::RunRequest request) {
  request.capture_output = false;
  request.plan.store_final_values = false;
  request.follows_files = request.describes_files = false;
  workspace::Workspace workspace("");
  request.workspace = workspace.folder();
  Outcome outcome = launch::record_in_place(request, workspace.next_run()).manifest().outcome;
  std::error_code ignored;
  fs::remove_all(workspace.folder(), ignored);
  return outcome;
}

Outcome run_for(const launch::ProcessSpec& spec, double seconds) {
  launch::catch_interrupts();
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  launch::Process process(spec);
  while (std::chrono::steady_clock::now() < end) {
    if (const auto outcome = process.wait_for(std::chrono::milliseconds(50))) return *outcome;
    launch::throw_if_interrupted();
  }
  return {.timed_out = true, .seconds = seconds};
}

}  // namespace

Outcome run_once(const launch::RunRequest& request) {
  if (request.plan.step_limit) return count_steps(request);
  const launch::ProcessSpec spec = launch::pinned_process(request.command, request.setup);
  if (!request.timeout) launch::replace_this_process(spec);
  return run_for(spec, *request.timeout);
}

}  // namespace traindiff::commands
