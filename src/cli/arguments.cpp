#include "cli/arguments.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "cli/report_output.hpp"

namespace traindiff::cli {
namespace {

template <typename Number>
void add_number(CLI::App& app, const std::string& name, const std::string& value,
                std::optional<Number>& target, Number least, const std::string& help) {
  const auto parse = [&target, name, least](const std::string& text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size() ||
        !std::isfinite(static_cast<double>(number)) || number < least) {
      throw Error(fmt::format("{} takes a {}number of at least {}, not '{}'", name,
                              std::is_integral_v<Number> ? "whole " : "", least, text));
    }
    target = number;
  };
  app.add_option_function<std::string>(name, parse, help)
      ->type_name(value)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

// On a terminal, a description that follows a name goes on below its own start.
void print_help(const std::string& help) {
  const size_t width = ::isatty(STDOUT_FILENO) != 0 ? terminal_width(STDOUT_FILENO) : SIZE_MAX;
  for (const std::string& line : split(help.substr(0, help.find_last_not_of('\n') + 1), '\n')) {
    const size_t gap = line.rfind("  ");
    const size_t start = gap == std::string::npos ? 0 : gap + 2;
    const bool is_example = gap == 0;
    if (display_width(line) <= width || is_example) {
      fmt::print("{}\n", line);
    } else {
      fmt::print(
          "{}{}\n", line.substr(0, start),
          joined(wrapped(line.substr(start), width - start), "\n" + std::string(start, ' ')));
    }
  }
}

std::string unknown_command(const std::string& word,
                            const std::vector<std::unique_ptr<Command>>& commands) {
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const auto& command : commands) names.push_back(command->name());
  if (std::find(names.begin(), names.end(), word) != names.end()) return "";
  const std::string nearest = nearest_word(word, names);
  return fmt::format("there is no command '{}'; try {}", word,
                     nearest.empty() ? "one of " + joined(names, ", ") : "'" + nearest + "'");
}

}  // namespace

void Arguments::flag(const std::string& name, bool& target, const std::string& help) {
  app_.add_flag(name, target, help);
}

void Arguments::option(const std::string& name, const std::string& value, std::string& target,
                       const std::string& help) {
  app_.add_option(name, target, help)
      ->type_name(value)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void Arguments::option(const std::string& name, const std::string& value,
                       std::optional<std::string>& target, const std::string& help) {
  const auto keep = [&target](const std::string& text) { target = text; };
  app_.add_option_function<std::string>(name, keep, help)
      ->type_name(value)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void Arguments::option(const std::string& name, const std::string& value,
                       std::vector<std::string>& target, const std::string& help) {
  // Raw results, because CLI11's own conversion reads "[a,b]" as a list.
  const auto keep = [&target](const CLI::results_t& results) {
    target = results;
    return true;
  };
  app_.add_option(name, keep, help)
      ->type_name(value)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void Arguments::option(const std::string& name, const std::string& value,
                       std::optional<int64_t>& target, int64_t least, const std::string& help) {
  add_number(app_, name, value, target, least, help);
}

void Arguments::option(const std::string& name, const std::string& value,
                       std::optional<double>& target, double least, const std::string& help) {
  add_number(app_, name, value, target, least, help);
}

void Arguments::positional(const std::string& name, std::string& target, const std::string& help) {
  app_.add_option(name, target, help)->type_name("")->required();
}

void Arguments::command(std::vector<std::string>& target, bool is_optional) {
  // CLI11 leaves the words untouched only as a prefix command's remainder.
  app_.prefix_command();
  app_.final_callback([&app = app_, &target, is_optional] {
    target = app.remaining();
    if (!target.empty() && target.front() == "--") {
      target.erase(target.begin());
    } else if (!target.empty() && target.front().starts_with('-')) {
      throw Error(fmt::format("{} has no option {}; see 'traindiff {} --help'", app.get_name(),
                              target.front(), app.get_name()));
    }
    if (target.empty() && !is_optional) {
      throw Error(fmt::format("{0} needs a command, as in: traindiff {0} -- python train.py",
                              app.get_name()));
    }
  });
}

void Arguments::examples(const std::string& text) { app_.footer("Examples:\n" + text); }

commands::CommandSyntax syntax_of(Command& command) {
  CLI::App app;
  app.set_help_flag();
  Arguments arguments(app);
  command.declare(arguments);
  commands::CommandSyntax syntax{.name = command.name(), .launches = app.get_prefix_command()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional()) syntax.operands.push_back(option->get_name(true));
    const bool repeats = option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll;
    for (const std::string& name : option->get_lnames()) {
      syntax.options[name] = option->get_expected_max() == 0 ? commands::OptionForm::kFlag
                             : repeats                       ? commands::OptionForm::kList
                                                             : commands::OptionForm::kValue;
    }
  }
  return syntax;
}

int run_command_line(int argc, char** argv, const std::vector<std::unique_ptr<Command>>& commands) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string first = words.empty() ? "--help" : words.front();
  if (first == "--version") {
    fmt::print("traindiff {}\n", TRAINDIFF_VERSION);
    return 0;
  }
  if (first == "--help" || first == "-h" || first == "help") {
    std::string help =
        "traindiff: diff for training runs\n\nUsage: traindiff COMMAND [OPTIONS]\n\n";
    for (const auto& each : commands)
      help += fmt::format("  {:12}{}\n", each->name(), each->summary());
    print_help(help + "\nStart with: traindiff check -- python train.py");
    return words.empty() ? 2 : 0;
  }
  Command* chosen = nullptr;
  for (const auto& each : commands) chosen = each->name() == first ? each.get() : chosen;
  if (chosen == nullptr) return report_usage_error(words, unknown_command(first, commands));

  CLI::App app(chosen->summary(), first);
  Arguments arguments(app, words);
  chosen->declare(arguments);
  try {
    app.parse(argc - 1, argv + 1);
  } catch (const CLI::CallForHelp&) {
    const char* options = app.get_prefix_command() ? "[OPTIONS] -- CMD..." : "[OPTIONS]";
    print_help(replaced(app.help("traindiff"), {{"[OPTIONS]", options}}));
    return 0;
  } catch (const CLI::ParseError& error) {
    return report_usage_error(words,
                              fmt::format("{}; see 'traindiff {} --help'", error.what(), first));
  } catch (const Error& error) {
    return report_usage_error(words, error.what());
  }
  try {
    return chosen->run();
  } catch (const std::exception& error) {
    fmt::print(stderr, "traindiff: {}\n", printable(error.what()));
    return 2;
  }
}

}  // namespace traindiff::cli
