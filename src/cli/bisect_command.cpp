#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "cli/report_output.hpp"
#include "commands/bisect/bisect.hpp"
#include "commands/compare/parity.hpp"
#include "launch/process/interrupt.hpp"

namespace traindiff::cli {
namespace {

Report compare(experiment::Trials& trials, const std::vector<std::string>& a,
               const std::vector<std::string>& b) {
  try {
    return commands::parity::compare_within_noise(trials, a, b, {.verdict_only = true});
  } catch (const launch::Interrupted&) {
    throw;
  } catch (const Error& error) {
    return {.reason = finding::Quoted{error.what()}};  // What has been proved still stands.
  }
}

class BisectCommand : public Command {
 public:
  std::string name() const override { return "bisect"; }
  std::string summary() const override {
    return "Find which packages or variables make two environments give different results";
  }

  void declare(Arguments& arguments) override {
    arguments.option(
        "--good", "A", good_,
        "The environment that gives the expected result: a virtual environment, requirements or "
        "lock file, recording, baseline, or file of variables; may be repeated");
    arguments.option("--bad", "B", bad_, "The environment that gives a different result, or fails");
    options_.declare_experiments(arguments);
    output_.declare(arguments);
    arguments.examples(
        "  traindiff bisect --good old-venv --bad .venv -- python train.py\n"
        "  traindiff bisect --good <(git show HEAD~1:uv.lock) --bad uv.lock -- python train.py\n"
        "  traindiff bisect --good train.baseline --bad .venv -- python train.py\n"
        "  traindiff bisect --good old.env --bad new.env -- python train.py");
  }

  int run() override {
    return output_.deliver([&] {
      if (good_.empty() || bad_.empty())
        throw Error(
            "bisect needs --good A and --bad B; give two environments, or make each with `pip "
            "freeze > FILE` or `env > FILE`");
      return options_.try_out([&](experiment::Trials& trials) {
        return commands::bisect(trials,
                                {good_, bad_, options_.profile(), options_.assignments(), compare});
      });
    });
  }

 private:
  std::vector<std::string> good_;
  std::vector<std::string> bad_;
  LaunchOptions options_{"standard"};
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_bisect_command() { return std::make_unique<BisectCommand>(); }

}  // namespace traindiff::cli
