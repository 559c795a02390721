#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "launch/process/interrupt.hpp"
#include "workspace/workspace.hpp"

namespace traindiff {
namespace {

class RunCommand : public Command {
 public:
  std::string name() const override { return "run"; }
  std::string summary() const override { return "Run a command once, with a profile's settings"; }

  void declare(Arguments& arguments) override {
    options_.declare_launch(arguments);
    arguments.examples("  traindiff run --seed 7 -- python train.py");
  }

  int run() override {
    const RunRequest request = options_.request();
    print_warnings(request.setup.warnings);
    try {
      const ProcessSpec spec = pinned_process(request.command, request.setup);
      if (!request.plan.step_limit && !request.timeout) replace_this_process(spec);
      const Outcome outcome =
          request.plan.step_limit ? count_steps(request) : run_for(spec, *request.timeout);
      if (outcome.timed_out)
        fmt::print(stderr, "traindiff: the command {}\n", outcome.description());
      return shell_status(outcome);
    } catch (const Interrupted& interrupted) {
      return 128 + interrupted.signal();
    }
  }

 private:
  // Only a recorded run knows its steps.
  static Outcome count_steps(RunRequest request) {
    request.capture_output = false;
    request.plan.store_final_values = false;
    request.follows_files = request.describes_files = false;
    Workspace workspace("");
    request.workspace = workspace.folder();
    Outcome outcome = record_in_place(request, workspace.next_run()).manifest().outcome;
    std::error_code ignored;
    fs::remove_all(workspace.folder(), ignored);
    return outcome;
  }

  static Outcome run_for(const ProcessSpec& spec, double seconds) {
    catch_interrupts();
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    Process process(spec);
    while (std::chrono::steady_clock::now() < end) {
      if (const auto outcome = process.wait_for(std::chrono::milliseconds(50))) return *outcome;
      throw_if_interrupted();
    }
    return {.timed_out = true, .seconds = seconds};
  }

  LaunchOptions options_{"standard"};
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace traindiff
