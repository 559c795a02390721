#include <fmt/core.h>

#include "base/error.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/report_output.hpp"
#include "commands/suite/entry_run.hpp"
#include "commands/suite/suite.hpp"
#include "render/suite_line.hpp"
#include "workspace/workspace.hpp"

namespace traindiff::cli {
namespace {

class SuiteCommand : public Command {
 public:
  explicit SuiteCommand(const std::vector<std::unique_ptr<Command>>& commands)
      : commands_(commands) {}

  std::string name() const override { return "suite"; }
  std::string summary() const override {
    return "Run the checks, comparisons and baselines in a YAML file";
  }

  void declare(Arguments& arguments) override {
    arguments.positional("FILE", file_, "The suite's YAML file");
    arguments.option("--only", "GLOB", filter_.only,
                     "Run only entries whose name or tag matches; may be repeated");
    arguments.option("--skip", "GLOB", filter_.skip,
                     "Leave out entries whose name or tag matches; may be repeated");
    arguments.option("--var", "NAME=VALUE", assignments_,
                     "Replace a variable, or the values of a matrix; may be repeated");
    arguments.flag("--update", update_, "Write the entries' baselines, and run nothing else");
    arguments.flag("--list", list_, "Check the file and show its entries, without running them");
    arguments.option("--out", "DIR", out_, "Keep the logs and reports in this new or empty folder");
    output_.declare(arguments);
    arguments.examples(
        "  traindiff suite gate.yaml --junit gate.xml\n"
        "  traindiff suite gate.yaml --only 'resnet*' --var steps=100");
  }

  int run() override {
    if (list_) {
      for (const commands::SuiteEntry& entry : entries()) {
        fmt::print("{}{}\n    {}\n", printable(entry.name),
                   entry.tags.empty() ? "" : " (" + printable(joined(entry.tags, ", ")) + ")",
                   printable(commands::command_line_of(entry)));
      }
      return 0;
    }
    output_.protect(file_);
    std::vector<TestCase> cases;
    const auto work = [&] {
      const std::vector<commands::SuiteEntry> chosen = entries();
      const workspace::Workspace workspace(out_);
      size_t name_width = 0;
      for (const commands::SuiteEntry& entry : chosen)
        name_width = std::max(name_width, display_width(entry.name));
      std::FILE* stream = output_.text_stream();
      const auto show = [&](const TestCase& test) {
        std::fputs(
            render::render_suite_line(test, name_width, wants_colour(::fileno(stream))).c_str(),
            stream);
        std::fflush(stream);
      };
      Report report = commands::run_suite(chosen, workspace.folder(), show, cases);
      std::fputc('\n', stream);
      return report;
    };
    return output_.deliver(work, cases);
  }

 private:
  // An entry can be any other command that makes a report.
  std::vector<commands::SuiteEntry> entries() const {
    std::vector<commands::CommandSyntax> syntaxes;
    for (const auto& command : commands_) {
      if (command.get() == this) continue;
      commands::CommandSyntax syntax = syntax_of(*command);
      if (syntax.options.contains("html")) syntaxes.push_back(std::move(syntax));
    }
    std::vector<commands::SuiteEntry> chosen =
        filter_.apply(commands::load_suite(file_, syntaxes, assignments_));
    if (update_) commands::update_baselines(chosen);
    return chosen;
  }

  const std::vector<std::unique_ptr<Command>>& commands_;
  std::string file_;
  commands::EntryFilter filter_;
  std::vector<std::string> assignments_;
  bool update_ = false;
  bool list_ = false;
  std::string out_;
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_suite_command(const std::vector<std::unique_ptr<Command>>& commands) {
  return std::make_unique<SuiteCommand>(commands);
}

}  // namespace traindiff::cli
