

#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "cli/report_output.hpp"
#include "commands/explain/explain.hpp"

namespace traindiff::cli {
namespace {

// Nine agreeing reruns miss a cause that shows half the time once in 500.
constexpr int64_t kUsualRuns = 10;

class ExplainCommand : public Command {
 public:
  std::string name() const override { return "explain"; }
  std::string summary() const override {
    return "Find and prove why reruns differ, with the line and the fix";
  }

  void declare(Arguments& arguments) override {
    arguments.option("--runs", "N", runs_, 2, "Runs that must agree for 'identical' (default: 10)");
    options_.declare_experiments(arguments);
    output_.declare(arguments);
    arguments.examples(
        "  traindiff explain -- python train.py\n"
        "  traindiff explain --steps 20 --budget 15m -- python train.py");
  }

  int run() override {
    return output_.deliver([&] {
      return options_.try_out([&](experiment::Trials& trials) {
        return commands::explain(trials, run_count(runs_.value_or(kUsualRuns)) - 1);
      });
    });
  }

 private:
  std::optional<int64_t> runs_;
  LaunchOptions options_{"none"};
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace traindiff::cli
