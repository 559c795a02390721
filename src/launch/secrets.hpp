#pragma once

#include <string>
#include <vector>

#include "recording/manifest.hpp"

namespace traindiff {

// `value`, or kRedacted if its name or its form suggests a secret. Errs towards hiding.
std::string storable_value(const std::string& name, const std::string& value);

Settings storable_environment(const Settings& environment);

// `text` with the secrets of `environment` replaced by kRedacted.
std::string without_secrets(std::string text, const Settings& environment);

// The same for a command, whose options can name secrets too: --token X, API_KEY=X.
std::vector<std::string> storable_command(std::vector<std::string> command,
                                          const Settings& environment);

// For `without_secrets`: `environment`, and what `storable_command` hides, which a script may
// print.
Settings with_secrets_of(const std::vector<std::string>& command, Settings environment);

// `storable_command` as one line for a shell.
std::string storable_command_line(const std::vector<std::string>& command,
                                  const Settings& environment);

}  // namespace traindiff
