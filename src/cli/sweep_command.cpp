#include "commands/sweep/sweep.hpp"

#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "cli/report_output.hpp"

namespace traindiff::cli {
namespace {

class SweepCommand : public Command {
 public:
  std::string name() const override { return "sweep"; }
  std::string summary() const override {
    return "Find the settings, such as the thread count, that a command's result depends on";
  }

  void declare(Arguments& arguments) override {
    options_.declare_experiments(arguments);
    output_.declare(arguments);
    arguments.examples("  traindiff sweep --steps 10 -- python train.py");
  }

  int run() override {
    return output_.deliver([&] {
      return options_.try_out([&](experiment::Trials& trials) { return commands::sweep(trials); });
    });
  }

 private:
  LaunchOptions options_{"standard"};
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_sweep_command() { return std::make_unique<SweepCommand>(); }

}  // namespace traindiff::cli
