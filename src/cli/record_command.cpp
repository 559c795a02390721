#include <fmt/core.h>

#include "base/text.hpp"
#include "causes/diagnosis.hpp"
#include "cli/commands.hpp"
#include "cli/launch_options.hpp"
#include "commands/record/record.hpp"
#include "launch/process/interrupt.hpp"
#include "recording/layout.hpp"
#include "render/words.hpp"

namespace traindiff::cli {
namespace {

void print_summary(const Recording& recording, const Settings& environment) {
  print_warnings(render::words_for(causes::warnings_of(recording)));
  const Manifest& manifest = recording.manifest();
  const auto say = [](const std::string& text) {
    fmt::print(stderr, "traindiff: {}\n", printable(text));
  };
  if (manifest.outcome.failed()) {
    const Report failure = causes::failure_report(recording, "the command", environment);
    for (const std::string& line : failure.output_tail) fmt::print(stderr, "  | {}\n", line);
    say(render::words_for(failure.reason) + (failure.headline ? ": " : "") +
        render::words_for(failure.headline));
  } else if (!recording.defect().empty()) {
    say("warning: the recording is incomplete: " + recording.defect());
  } else if (recording.steps() == 0 && recording.loose_outputs().empty() &&
             manifest.artifacts.saved == 0) {
    say("warning: no training step or saved file was detected; name the files that hold the result "
        "with --artifacts");
  }
  const size_t files = manifest.artifacts.saved;
  say(fmt::format("recorded {}{}; the command's output is in {}",
                  counted(recording.steps(), "step"),
                  files > 0 ? " and " + counted(files, "file") : "",
                  layout::output(recording.folder()).string()));
}

class RecordCommand : public Command {
 public:
  std::string name() const override { return "record"; }
  std::string summary() const override {
    return "Run a command once and record it, for diff or replay";
  }

  void declare(Arguments& arguments) override {
    options_.declare_recording(arguments);
    arguments.examples(
        "  traindiff record --out before -- python train.py\n"
        "  traindiff record --out after -- python train.py\n"
        "  traindiff diff before after\n\n"
        "On a cluster, every node or task records into the same folder:\n"
        "  srun traindiff record --out /shared/before -- python train.py");
  }

  int run() override {
    if (options_.out().empty())
      throw Error("record needs --out DIR, a new folder for the recording");
    const launch::RunRequest request = options_.request();
    try {
      const Recording recording = commands::record_into(options_.out(), request);
      print_summary(recording, request.setup.environment());
      return shell_status(recording.manifest().outcome);
    } catch (const launch::Interrupted& interrupted) {
      return 128 + interrupted.signal();
    }
  }

 private:
  LaunchOptions options_{"standard"};
};

}  // namespace

std::unique_ptr<Command> make_record_command() { return std::make_unique<RecordCommand>(); }

}  // namespace traindiff::cli
