#include "launch/secrets.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/text.hpp"
#include "launch/knobs.hpp"

namespace traindiff {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool has_secret_name(std::string name) {
  for (char& c : name) c = is_alphanumeric(c) ? static_cast<char>(std::toupper(c)) : '_';
  if (name == "PWD" || name == "OLDPWD" || name == "DESKTOP_SESSION" ||
      name.starts_with("XDG_SESSION_")) {
    return false;
  }
  for (const char* part : {"SECRET", "PASSW", "PASSPHRASE", "CREDENTIAL", "PRIVATE", "COOKIE",
                           "WEBHOOK", "AUTHORIZATION", "CONNECTION_STRING", "BEARER"}) {
    if (name.find(part) != std::string::npos) return true;
  }
  // Whole words or endings only: TOKENIZERS_PARALLELISM and MAX_TOKENS are no secrets.
  const std::vector<std::string> words = split(name, '_');
  return std::any_of(words.begin(), words.end(), [](const std::string& word) {
    return word.ends_with("TOKEN") || word.ends_with("KEY") || word.ends_with("AUTH") ||
           word == "KEYS" || word == "PASS" || word == "PWD" || word == "PW" || word == "PAT" ||
           word == "DSN" || word == "JWT" || word == "CREDS" || word == "SESSION" ||
           word == "SALT" || word == "SAS" || word == "SIG" || word == "SIGNATURE";
  });
}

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

// Keys are long runs of mixed letters and digits. Paths of package stores are too, and are spared.
bool has_key_like_run(std::string_view value) {
  constexpr size_t kShortestKey = 20;
  if (value.starts_with('/')) return false;
  size_t length = 0;
  bool digit = false;
  bool upper = false;
  bool lower = false;
  for (const char c : value) {
    const bool inside = is_alphanumeric(c);
    length = inside ? length + 1 : 0;
    digit = inside && (digit || (c >= '0' && c <= '9'));
    upper = inside && (upper || (c >= 'A' && c <= 'Z'));
    lower = inside && (lower || (c >= 'a' && c <= 'z'));
    if (length >= kShortestKey && int{digit} + int{upper} + int{lower} >= 2) return true;
  }
  return false;
}

bool is_secret(const std::string& name, const std::string& value) {
  if (value.empty() || find_knob(name) != nullptr) return false;
  return has_secret_name(name) || has_login_in_url(value) || names_a_secret_inside(value) ||
         has_key_like_run(value) || value.find("-----BEGIN") != std::string::npos;
}

// The keys of well-known services say what they are.
bool is_known_key(std::string_view value) {
  const auto prefixes = {"hf_", "ghp_", "gho_", "github_pat_", "glpat-", "sk-", "xoxb-", "AKIA"};
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return value.starts_with(prefix); }) &&
         has_key_like_run(value);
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

}  // namespace

std::string storable_value(const std::string& name, const std::string& value) {
  return is_secret(name, value) ? kRedacted : value;
}

Settings storable_environment(const Settings& environment) {
  Settings storable;
  for (const auto& [name, value] : environment) storable[name] = storable_value(name, value);
  return storable;
}

std::string without_secrets(std::string text, const Settings& environment) {
  constexpr size_t kShortestSecret = 6;  // shorter values, such as "true", are everywhere
  const std::string_view mark = kRedacted;
  for (const auto& [name, value] : environment) {
    if (value.size() < kShortestSecret) continue;
    for (size_t at = text.find(value); at != std::string::npos && is_secret(name, value);
         at = text.find(value, at + mark.size())) {
      text.replace(at, value.size(), mark);
    }
  }
  return text;
}

std::vector<std::string> storable_command(std::vector<std::string> command,
                                          const Settings& environment) {
  bool follows_secret_option = false;
  for (std::string& argument : command) {
    // An argument can be a shell's whole command line.
    std::vector<std::string> words = split(without_secrets(argument, environment) + " ", ' ');
    for (std::string& word : words) {
      if (word.empty()) continue;
      const size_t equals = word.find('=');
      const bool is_option = word.starts_with('-');
      const bool names_secret = word == "Bearer" || word == "Basic" ||
                                (equals == std::string::npos && is_option && has_secret_name(word));
      if (std::exchange(follows_secret_option, names_secret) && !is_option) {
        word = kRedacted;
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

}  // namespace traindiff
