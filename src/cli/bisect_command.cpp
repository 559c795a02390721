#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "cli/report_output.hpp"
#include "commands/bisect/bisect.hpp"

namespace traindiff::cli {
namespace {

class BisectCommand : public Command {
 public:
  std::string name() const override { return "bisect"; }
  std::string summary() const override {
    return "Find the variables between two environments that change the result";
  }

  void declare(Arguments& arguments) override {
    arguments.option(
        "--good", "A", good_,
        "A recording, or a file from env or export -p, or a dotenv or Docker env file");
    arguments.option("--bad", "B", bad_, "The environment that gives another result, or fails");
    options_.declare_experiments(arguments);
    output_.declare(arguments);
    arguments.examples("  traindiff bisect --good old.env --bad new.env -- python train.py");
  }

  int run() override {
    return output_.deliver([&] {
      if (good_.empty() || bad_.empty())
        throw Error("bisect needs --good A and --bad B; make each with: env > FILE");
      return options_.try_out([&](experiment::Trials& trials) {
        return commands::bisect(trials, {good_, bad_, options_.profile(), options_.assignments()});
      });
    });
  }

 private:
  std::string good_;
  std::string bad_;
  LaunchOptions options_{"standard"};
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_bisect_command() { return std::make_unique<BisectCommand>(); }

}  // namespace traindiff::cli
