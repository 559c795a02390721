#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "commands/run/run.hpp"
#include "launch/process/interrupt.hpp"

namespace traindiff::cli {
namespace {

class RunCommand : public Command {
 public:
  std::string name() const override { return "run"; }
  std::string summary() const override {
    return "Run a command once, with a profile's determinism settings";
  }

  void declare(Arguments& arguments) override {
    options_.declare_launch(arguments);
    arguments.examples("  traindiff run --seed 7 -- python train.py");
  }

  int run() override {
    const launch::RunRequest request = options_.request();
    print_warnings(request.setup.warnings);
    try {
      const Outcome outcome = commands::run_once(request);
      if (outcome.timed_out)
        fmt::print(stderr, "traindiff: the command {}\n", outcome.description());
      return shell_status(outcome);
    } catch (const launch::Interrupted& interrupted) {
      return 128 + interrupted.signal();
    }
  }

 private:
  LaunchOptions options_{"standard"};
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace traindiff::cli
