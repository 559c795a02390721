#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands/suite/command_syntax.hpp"

namespace CLI {
class App;
}

namespace traindiff::cli {

// Where a command declares its options. It keeps CLI11, which is slow to compile, in one file.
// `value` is the placeholder that the help shows. Numbers are checked to be at least `least`.
class Arguments {
 public:
  explicit Arguments(CLI::App& app, std::vector<std::string> words = {})
      : app_(app), words_(std::move(words)) {}

  // The command line as it was given, from the command's name on.
  const std::vector<std::string>& words() const { return words_; }

  void flag(const std::string& name, bool& target, const std::string& help);
  void option(const std::string& name, const std::string& value, std::string& target,
              const std::string& help);
  // For an option whose empty value, as from an unset variable, must not pass for its absence.
  void option(const std::string& name, const std::string& value, std::optional<std::string>& target,
              const std::string& help);
  void option(const std::string& name, const std::string& value, std::vector<std::string>& target,
              const std::string& help);
  void option(const std::string& name, const std::string& value, std::optional<int64_t>& target,
              int64_t least, const std::string& help);
  void option(const std::string& name, const std::string& value, std::optional<double>& target,
              double least, const std::string& help);
  void positional(const std::string& name, std::string& target, const std::string& help);
  // The command to launch: everything after "--", or from the first word that is not an option.
  void command(std::vector<std::string>& target, bool is_optional = false);
  void examples(const std::string& text);

 private:
  CLI::App& app_;
  std::vector<std::string> words_;
};

class Command {
 public:
  virtual ~Command() = default;
  virtual std::string name() const = 0;
  virtual std::string summary() const = 0;
  virtual void declare(Arguments& arguments) = 0;
  // Returns the exit status. An Error that escapes is printed and gives status 2.
  virtual int run() = 0;
};

// What `command` declares.
commands::CommandSyntax syntax_of(Command& command);

int run_command_line(int argc, char** argv, const std::vector<std::unique_ptr<Command>>& commands);

}  // namespace traindiff::cli
