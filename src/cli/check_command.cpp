#include "baselines/baseline_file.hpp"
#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "cli/report_output.hpp"
#include "commands/check/baseline_check.hpp"
#include "commands/check/check.hpp"

namespace traindiff::cli {
namespace {

class CheckCommand : public Command {
 public:
  std::string name() const override { return "check"; }
  std::string summary() const override {
    return "Run a command twice and say whether, and where, the runs differ";
  }

  void declare(Arguments& arguments) override {
    arguments.option("--runs", "N", runs_, 1,
                     "Run up to N times, stopping at the first run that differs (default: 2; 1 "
                     "with --baseline)");
    arguments.option(
        "--baseline", "PATH", baseline_,
        "Compare one run with this stored summary; a folder holds one for each kind of machine");
    arguments.flag("--update", update_, "Write the baseline, if the runs agree");
    arguments.flag(
        "--values", values_,
        "With --update, also store the final weights, so that differences can be measured exactly");
    options_.declare_keep(arguments);
    options_.declare_recording(arguments);
    output_.declare(arguments);
    arguments.examples(
        "  traindiff check -- python train.py\n"
        "  traindiff check --profile none --runs 5 --steps 20 -- python train.py\n"
        "  traindiff check --baseline train.baseline --update -- python train.py\n"
        "  traindiff check --artifacts 'out/*.npz' -- ./train");
  }

  int run() override {
    if (baseline_) output_.protect(*baseline_);
    return output_.deliver([this] { return work(); });
  }

 private:
  Report work() const {
    if (baseline_ == "") throw Error("--baseline needs the name of a file");
    if (!baseline_ && (update_ || values_)) {
      throw Error(std::string(update_ ? "--update" : "--values") + " needs --baseline FILE");
    }
    const bool needs_pair = !baseline_ || update_;
    const int runs = run_count(runs_.value_or(needs_pair ? 2 : 1));
    if (needs_pair && runs < 2) {
      throw Error(
          "--runs takes a whole number of at least 2, not '1': one run has nothing to be compared "
          "with");
    }
    const fs::path file = baseline_ ? baselines::baseline_for_this_machine(*baseline_) : "";
    if (baseline_ && !update_ && !fs::exists(file)) return missing(file);
    return options_.try_out([&](experiment::Trials& trials) {
      if (update_) return commands::update_baseline(trials, file, runs, values_);
      if (baseline_) return commands::check_against_baseline(trials, file, runs);
      std::optional<Recording> first;
      return commands::check(trials, runs, first);
    });
  }

  Report missing(const fs::path& file) const {
    return {.reason = finding::NoBaseline{*baseline_, file == *baseline_ ? "" : file.stem()},
            .next = finding::Quoted{output_.command_line_with("--update")}};
  }

  std::optional<std::string> baseline_;
  bool update_ = false;
  bool values_ = false;
  std::optional<int64_t> runs_;
  LaunchOptions options_{"standard"};
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<CheckCommand>(); }

}  // namespace traindiff::cli
