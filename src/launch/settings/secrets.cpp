#include "launch/settings/secrets.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include <fstream>
#include "base/text.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff::launch {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool has_login_in_url(std::string_view value) {
  const size_t scheme = value.find("://");
  return scheme != std::string_view::npos && value.find('@', scheme) != std::string_view::npos;
}

// Looks for "password=" or `"api_key":` inside a URL, a connection string or JSON.
bool names_a_secret_inside(std::string_view value) {
  for (size_t end = value.find_first_of("=:"); end != std::string_view::npos;
       end = value.find_first_of("=:", end + 1)) {
    const size_t last = end - (end > 0 && value[end - 1] == '"' ? 1 : 0);
    size_t first = last;
    while (first > 0 && (is_alphanumeric(value[first - 1]) || value[first - 1] == '_')) --first;
    const bool in_path = first > 0 && value[first - 1] == '/';
    if (!in_path && has_secret_name(std::string(value.substr(first, last - first)))) return true;
  }
  return false;
}

bool is_secret(const std::string& name, const std::string& value) {
  const bool looks_secret = has_secret_name(name) || has_login_in_url(value) ||
                            names_a_secret_inside(value) || has_key_like_run(value) ||
                            value.find("-----BEGIN") != std::string::npos;
  // Last, since loading the catalogue takes as long as comparing 100 MB.
  return looks_secret && !value.empty() && find_knob(name) == nullptr;
}

// As in `env NAME=VALUE` and `--set NAME=VALUE`, where a value alone can give a secret away.
bool assigns_secret(std::string word) {
  if (word.starts_with("--set=")) word.erase(0, word.find('=') + 1);
  const size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  const bool is_upper_case = std::none_of(name.begin(), name.end(), [](char c) {
    return std::islower(static_cast<unsigned char>(c)) != 0;
  });
  return equals != std::string::npos && is_upper_case && is_variable_name(name) &&
         is_secret(name, word.substr(equals + 1));
}

// An option, or a key of a configuration as in `--opts WANDB.API_KEY X`.
bool names_next_argument(const std::string& argument) {
  const bool is_one_name = std::all_of(argument.begin(), argument.end(), [](char c) {
    return is_alphanumeric(c) || c == '_' || c == '-' || c == '.';
  });
  const std::string last = argument.substr(argument.rfind('.') + 1);
  const bool is_key = surely_names_secret(last) ||
                      (has_secret_name(last) && (last != argument || lower_case(last) != last));
  return is_one_name && (argument.starts_with('-') ? has_secret_name(argument) : is_key);
}

}  // namespace

std::string storable_value(const std::string& name, const std::string& value) {
  return is_secret(name, value) ? kRedacted : value;
}

Settings storable_environment(const Settings& environment) {
  Settings storable;
  for (const auto& [name, value] : environment) storable[name] = storable_value(name, value);
  return storable;
}

SecretValues::SecretValues(const Settings& environment) {
  constexpr size_t kShortestSecret = 6;  // shorter values, such as "true", are everywhere
  for (const auto& [name, value] : environment) {
    if (value.size() < kShortestSecret || !is_secret(name, value)) continue;
    values_.push_back(value);
    scrubbed(value, TextKind::kCommand, &values_);  // A URL's password may be printed alone.
  }
  std::erase_if(values_, [](const std::string& value) { return value.size() < kShortestSecret; });
  std::sort(values_.begin(), values_.end(),
            [](auto& left, auto& right) { return left.size() > right.size(); });
}

std::string SecretValues::hide(std::string text) const {
  const std::string_view mark = kRedacted;
  for (const std::string& value : values_) {
    for (size_t at = text.find(value); at != std::string::npos;
         at = text.find(value, at + mark.size()))
      text.replace(at, value.size(), mark);
  }
  return text;
}

std::string without_secrets(const std::string& text, const Settings& environment, TextKind kind) {
  return scrubbed(SecretValues(environment).hide(text), kind);
}

void remove_secrets_from(const fs::path& file, const Settings& environment) {
  constexpr size_t kBlockBytes = 1U << 20U;
  const SecretValues secrets(environment);
  const fs::path partial = file.string() + ".partial";
  std::ifstream from(file);
  if (!from) return;
  std::ofstream to(partial);
  for (std::string block(kBlockBytes, '\0'); from.read(block.data(), kBlockBytes).gcount() > 0;) {
    std::string lines = block.substr(0, from.gcount());
    if (std::string rest; std::getline(from, rest)) lines += from.eof() ? rest : rest + '\n';
    to << scrubbed(secrets.hide(std::move(lines)), TextKind::kOutput);
  }
  to.close();
  // On a full disk, part of the output is better than a secret.
  std::error_code ignored;
  fs::rename(partial, file, ignored);
}

std::vector<std::string> storable_command(std::vector<std::string> command,
                                          const Settings& environment) {
  bool follows_secret_option = false;
  bool follows_secret_name = false;
  bool follows_user_option = false;
  for (std::string& argument : command) {
    const size_t colon = argument.find(':');
    if (std::exchange(follows_user_option, argument == "-u" || argument == "--user") &&
        colon != std::string::npos) {
      argument.replace(colon + 1, std::string::npos, kRedacted);
      follows_secret_option = follows_secret_name = false;
      continue;
    }
    // Its value is the whole of the next argument, spaces and all.
    const bool is_value = std::exchange(follows_secret_name, names_next_argument(argument));
    const size_t sign = argument.find('=');
    if (is_value && !argument.starts_with('-')) {
      argument = kRedacted;
      follows_secret_name = false;
    } else if (sign != std::string::npos && argument.starts_with('-') &&
               names_next_argument(argument.substr(0, sign))) {
      argument.replace(sign + 1, std::string::npos, kRedacted);
    }
    // An argument can be a shell's whole command line.
    std::vector<std::string> words =
        split(without_secrets(argument, environment, TextKind::kCommand) + " ", ' ');
    for (std::string& word : words) {
      if (word.empty()) continue;
      const size_t equals = word.find('=');
      const bool is_option = word.starts_with('-');
      const bool names_secret = word == "Bearer" || word == "Basic" ||
                                (equals == std::string::npos && is_option && has_secret_name(word));
      if (std::exchange(follows_secret_option, names_secret) && !is_option) {
        if (word.find(kRedacted) == std::string::npos) word = kRedacted;
      } else if (word.find(kRedacted) != std::string::npos || word.ends_with(':')) {
        continue;
      } else if (has_login_in_url(word) || names_a_secret_inside(word)) {
        word = (equals < word.find(':') ? word.substr(0, equals + 1) : "") + kRedacted;
      } else if (assigns_secret(word) || is_known_key(word.substr(equals + 1))) {
        word = word.substr(0, equals + 1) + kRedacted;  // With no "=", that is all of it.
      }
    }
    argument = joined(words, " ");
  }
  return command;
}

Settings with_secrets_of(const std::vector<std::string>& command, Settings environment) {
  const std::vector<std::string> words = split(joined(command, " "), ' ');
  const std::string stored = joined(storable_command(command, environment), " ");
  std::vector<std::string> parts;
  for (const std::string& argument : command) {
    scrubbed(argument, TextKind::kCommand, &parts);
    if (argument.find(' ') != std::string::npos &&
        stored.find(argument.substr(0, argument.find(' ') + 1)) == std::string::npos)
      parts.push_back(argument);
  }
  for (const std::string& part : parts)
    environment["SECRET " + std::to_string(environment.size())] = part;
  for (const std::string& word : words) {
    if (stored.find(word) != std::string::npos) continue;
    std::string value = word.substr(word.find('=') + 1);
    std::erase_if(value, [](char c) { return c == '"' || c == '\''; });
    environment["SECRET " + std::to_string(environment.size())] = value;
  }
  return environment;
}

std::string storable_command_line(const std::vector<std::string>& command,
                                  const Settings& environment) {
  return shell_command(storable_command(command, environment));
}

}  // namespace traindiff::launch
