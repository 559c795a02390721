#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "cli/report_output.hpp"
#include "commands/compare/exact.hpp"
#include "commands/compare/parity.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff::cli {
namespace {

std::vector<std::string> through_shell(const std::string& text, const std::string& name) {
  if (trimmed(text).empty())
    throw Error(name + " is empty; give each command as one quoted string");
  return {"/bin/sh", "-c", text};
}

class CompareCommand final : public Command {
 public:
  std::string name() const override { return "compare"; }
  std::string summary() const override {
    return "Say whether two commands train or run a model the same way, and if not, where";
  }

  void declare(Arguments& arguments) override {
    arguments.positional(
        "CMD_A", a_, "The reference: a shell command, in quotes. The report uses its tensor names");
    arguments.positional("CMD_B", b_, "The command to compare with it");
    arguments.flag("--exact", exact_,
                   "Require equal bits, as between an uninterrupted and a resumed run");
    arguments.flag("--copy-init", parity_.copy_init, "Start B from A's initial weights");
    arguments.flag("--align", parity_.align,
                   "Give B the initial weights, batches and random numbers of A");
    arguments.flag("--perturb-init", parity_.perturb_init,
                   "Perturb constant initial values, such as zero biases, which can hide bugs");
    arguments.option("--map", "FILE", map_, "Pair A's tensors with B's as this file says");
    arguments.option(
        "--rtol", "X", parity_.tolerance.rtol, 0.0,
        "Require |a - b| <= atol + rtol * |b|, instead of measuring the rounding noise");
    arguments.option("--atol", "X", parity_.tolerance.atol, 0.0,
                     "The absolute tolerance in that formula");
    options_.declare_budget(arguments);
    options_.declare_keep(arguments);
    options_.declare_recording_options(arguments);
    output_.declare(arguments);
    arguments.examples(
        "  traindiff compare --copy-init 'python torch_train.py' 'python flax_train.py'\n"
        "  traindiff compare --align 'python loop.py' 'torchrun --nproc-per-node 2 trainer.py'\n"
        "  traindiff compare 'old/bin/python train.py' 'new/bin/python train.py'\n"
        "  traindiff compare 'python reference.py' 'python serve.py'\n"
        "  traindiff compare --exact 'python train.py' "
        "'python train.py --stop 5 && python train.py --resume'");
  }

  int run() override {
    return output_.deliver([this] { return compare(); });
  }

 private:
  Report compare() {
    const std::vector<std::string> a = through_shell(a_, "CMD_A");
    const std::vector<std::string> b = through_shell(b_, "CMD_B");
    if (exact_ && (parity_.copy_init || parity_.align || parity_.perturb_init || !map_.empty() ||
                   parity_.tolerance.has_bound())) {
      throw Error(
          "--exact requires equal bits and equal names, so it cannot be used with --copy-init, "
          "--align, --perturb-init, --map, --rtol or --atol");
    }
    const launch::RunRequest request = options_.request();
    if (!exact_ &&
        (!request.artifacts.empty() || request.plan.every != 1 || !request.per_rank.empty())) {
      throw Error(
          "--artifacts, --every and --per-rank need --exact; for files in other layouts, use "
          "'traindiff diff --match-layouts'");
    }
    if (!map_.empty()) parity_.map = compare::MapFile(map_);
    parity_.command_to_align = command_to_align(request);
    return options_.try_out(a, [&](experiment::Trials& trials) {
      return exact_ ? commands::compare_exactly(trials, a, b)
                    : commands::parity::compare_within_noise(trials, a, b, parity_);
    });
  }

  std::string command_to_align(const launch::RunRequest& request) const {
    std::vector<std::string> words = {"traindiff", "compare", "--align"};
    if (parity_.perturb_init) words.emplace_back("--perturb-init");
    if (!map_.empty()) words.insert(words.end(), {"--map", map_});
    words.insert(words.end(), request.options.begin(), request.options.end());
    words.insert(words.end(), {a_, b_});
    return launch::storable_command_line(words, request.setup.environment());
  }

  std::string a_;
  std::string b_;
  bool exact_ = false;
  std::string map_;
  commands::parity::Options parity_;
  LaunchOptions options_{"standard"};
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace traindiff::cli
