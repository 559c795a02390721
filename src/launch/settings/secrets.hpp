#pragma once

#include <string>
#include <vector>

#include "base/secret_text.hpp"
#include "recording/manifest.hpp"

namespace traindiff::launch {

// `value`, or kRedacted if its name or its form suggests a secret. Errs towards hiding.
std::string storable_value(const std::string& name, const std::string& value);

Settings storable_environment(const Settings& environment);

// The values in an environment that look secret.
class SecretValues {
 public:
  explicit SecretValues(const Settings& environment);

  // `text` with kRedacted in their place.
  std::string hide(std::string text) const;

 private:
  std::vector<std::string> values_;
};

// `text` without the secrets of `environment`, and without any that give themselves away.
std::string without_secrets(const std::string& text, const Settings& environment,
                            TextKind kind = TextKind::kOutput);

// The same for a log, which is rewritten.
void remove_secrets_from(const fs::path& file, const Settings& environment);

// The same for a command, whose options can name secrets too: --token X, API_KEY=X.
std::vector<std::string> storable_command(std::vector<std::string> command,
                                          const Settings& environment);

// For `without_secrets`: `environment`, and what `storable_command` hides, which a script may
// print.
Settings with_secrets_of(const std::vector<std::string>& command, Settings environment);

// `storable_command` as one line for a shell.
std::string storable_command_line(const std::vector<std::string>& command,
                                  const Settings& environment);

}  // namespace traindiff::launch
