#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace traindiff::cli {
namespace {

// Where it offers nothing, the shell offers file names.
constexpr const char* kBash = R"sh(_traindiff() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} words="" i
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ ${{COMP_WORDS[i]}} == -- ]]; then
      ((i + 1 == COMP_CWORD)) && COMPREPLY=($(compgen -c -- "$current"))
      return 0
    fi
  done
  if ((COMP_CWORD == 1)); then
    words="{0}"
  elif [[ ${{COMP_WORDS[COMP_CWORD - 1]}} == --profile ]]; then
    words="none standard strict"
  elif [[ $current == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{1}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _traindiff traindiff
)sh";

constexpr const char* kZsh = R"sh(_traindiff() {{
  local dashes=${{words[(i)--]}} offered=""
  if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
  fi
  if ((CURRENT == 2)); then
    offered="{0}"
  elif [[ ${{words[CURRENT - 1]}} == --profile ]]; then
    offered="none standard strict"
  elif [[ $PREFIX == -* ]]; then
    case ${{words[2]}} in
{1}    esac
  fi
  compadd -- ${{=offered}} || _files
}}
compdef _traindiff traindiff
)sh";

class CompletionCommand final : public Command {
 public:
  explicit CompletionCommand(const std::vector<std::unique_ptr<Command>>& commands)
      : commands_(commands) {}

  std::string name() const override { return "completion"; }
  std::string summary() const override { return "Print the completion script for bash or zsh"; }

  void declare(Arguments& arguments) override {
    arguments.positional("SHELL", shell_, "bash or zsh");
    arguments.examples("  source <(traindiff completion bash)");
  }

  int run() override {
    if (shell_ != "bash" && shell_ != "zsh")
      throw Error("there is no completion for '" + shell_ + "'; try bash or zsh");
    const bool is_bash = shell_ == "bash";
    std::vector<std::string> names = {"--help", "--version"};
    std::string cases;
    for (const std::unique_ptr<Command>& command : commands_) {
      names.push_back(command->name());
      std::string options = "--help";
      for (const auto& [option, form] : syntax_of(*command).options) options += " --" + option;
      cases += fmt::format("      {}) {}=\"{}\" ;;\n", command->name(),
                           is_bash ? "words" : "offered", options);
    }
    fmt::print(fmt::runtime(is_bash ? kBash : kZsh), joined(names, " "), cases);
    return 0;
  }

 private:
  const std::vector<std::unique_ptr<Command>>& commands_;
  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> make_completion_command(
    const std::vector<std::unique_ptr<Command>>& commands) {
  return std::make_unique<CompletionCommand>(commands);
}

}  // namespace traindiff::cli
