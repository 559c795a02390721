#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/suite/command_syntax.hpp"
#include "recording/manifest.hpp"
#include "result/verdict.hpp"

namespace traindiff::commands {

// One launch of traindiff, with its variables and its matrix resolved.
struct SuiteEntry {
  std::string name;
  std::vector<std::string> tags;
  std::string command;                // "check"
  std::vector<std::string> options;   // "--steps", "5"
  std::vector<std::string> operands;  // what follows "--"
  Settings environment;
  fs::path directory;
  std::optional<double> timeout;  // seconds, for all its runs
  std::optional<Verdict> expect;  // by default, identical or close

  bool has_option(const std::string& option) const;
};

// Reads the file that docs/reference/suites.md describes. Entries can name any of `commands` and
// their options. `assignments` (NAME=VALUE) replace the file's variables. Throws an Error that
// names the line.
std::vector<SuiteEntry> load_suite(const fs::path& path, const std::vector<CommandSyntax>& commands,
                                   const std::vector<std::string>& assignments);

}  // namespace traindiff::commands
