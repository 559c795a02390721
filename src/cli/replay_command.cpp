#include <fmt/core.h>

#include "base/working_folder.hpp"
#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "cli/report_output.hpp"
#include "commands/replay/replay.hpp"

namespace traindiff::cli {
namespace {

class ReplayCommand : public Command {
 public:
  std::string name() const override { return "replay"; }
  std::string summary() const override {
    return "Rerun a recording with the same seeds, clock readings and orderings";
  }

  void declare(Arguments& arguments) override {
    arguments.positional("RECORDING", recording_,
                         "A folder written by 'traindiff record', or one run of a check");
    options_.declare_replay(arguments);
    output_.declare(arguments);
    arguments.examples(
        "  traindiff record --profile none --out lucky -- python train.py\n"
        "  traindiff replay lucky\n"
        "  traindiff replay lucky --keep -- python train_with_more_logging.py");
  }

  int run() override {
    return output_.deliver([this] { return work(); });
  }

 private:
  Report work() {
    const Recording recorded = commands::open_for_replay(recording_);
    const launch::RunRequest given = options_.request();
    launch::RunRequest request =
        commands::request_to_replay(recorded, given.command, options_.assignments());
    request.timeout = given.timeout;
    request.disk = given.disk;
    request.ignored.insert(request.ignored.end(), given.ignored.begin(), given.ignored.end());
    options_.resolve_out();
    // A project that has been moved is taken to be here.
    const fs::path home = recorded.manifest().directory;
    std::error_code ignored;
    const WorkingFolder folder(given.command.empty() && fs::is_directory(home, ignored) ? home
                                                                                        : ".");
    if (given.command.empty()) {
      fmt::print(stderr, "traindiff: replaying in {}: {}\n", printable(fs::current_path().string()),
                 printable(shell_command(request.command)));
    }
    return options_.try_out(std::move(request), [&](experiment::Trials& trials) {
      return commands::replay(trials, recorded);
    });
  }

  std::string recording_;
  LaunchOptions options_{"none"};
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_replay_command() { return std::make_unique<ReplayCommand>(); }

}  // namespace traindiff::cli
