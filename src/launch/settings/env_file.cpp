#include "launch/settings/env_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff::launch {
namespace {

constexpr std::string_view kBlanks = " \t";

bool is_name_letter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

Settings parse_nul_separated(std::string_view bytes, const std::string& name) {
  Settings variables;
  for (const std::string& entry : split(bytes, '\0')) {
    const size_t equals = entry.find('=');
    if (trimmed(entry).empty()) continue;
    if (equals == std::string::npos || equals == 0) {
      throw Error(name + " is not a text of NAME=VALUE lines; make one with: env > FILE");
    }
    variables[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return variables;
}

class Parser {
 public:
  Parser(std::string text, const std::string& name) : text_(std::move(text)), name_(name) {
    // A whole environment is raw: quotes, # and $ mean nothing there, and values can span lines.
    const auto has_line = [&](const std::string& start) {
      return text_.starts_with(start) || text_.find("\n" + start) != std::string::npos;
    };
    is_dump_ = has_line("PATH=/") && (has_line("_=") || has_line("SHLVL=") || has_line("PWD="));
  }

  Settings parse() && {
    while (at_ < text_.size()) is_dump_ ? parse_raw_line() : parse_line();
    return std::move(variables_);
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    const auto line =
        1 + std::count(text_.begin(), text_.begin() + static_cast<long>(line_start_), '\n');
    throw Error(fmt::format("{}:{}: {}", name_, line, why));
  }

  char peek(size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\n';
  }
  void skip_blanks() { at_ = std::min(text_.find_first_not_of(kBlanks, at_), text_.size()); }

  std::string_view rest_of_line() {
    const size_t end = std::min(text_.find('\n', at_), text_.size());
    const std::string_view rest = std::string_view(text_).substr(at_, end - at_);
    at_ = std::min(end + 1, text_.size());
    return rest;
  }

  std::string word() {
    const size_t start = at_;
    while (is_name_letter(peek())) ++at_;
    return text_.substr(start, at_ - start);
  }

  void parse_raw_line() {
    const std::string_view line = rest_of_line();
    const std::string name(trimmed(line.substr(0, line.find('='))));
    if (name.size() < line.size() && line.find('=') != std::string_view::npos &&
        (line.starts_with("BASH_FUNC_") || (is_variable_name(name) && last_ != kInFunction))) {
      last_ = line.starts_with("BASH_FUNC_") ? kInFunction : name;
      if (last_ != kInFunction) variables_[name] = trimmed(line.substr(line.find('=') + 1));
    } else if (last_ == kInFunction) {
      if (line == "}") last_.clear();
    } else if (!last_.empty() && !trimmed(line).empty() && !line.starts_with('#')) {
      variables_[last_] += "\n" + std::string(line);
    }
  }

  void parse_line() {
    line_start_ = at_;
    skip_blanks();
    if (peek() == '#' || peek() == '\n') {
      rest_of_line();
      return;
    }
    std::string name = word();
    const bool is_shell =
        (name == "export" || name == "declare" || name == "typeset" || name == "unset") &&
        kBlanks.find(peek()) != std::string_view::npos;
    const bool unsets = is_shell && name == "unset";
    if (is_shell) {
      for (skip_blanks(); peek() == '-'; skip_blanks()) {
        ++at_;
        word();
      }
      name = word();
    }
    skip_blanks();
    const bool is_bare = peek() == '\n' || peek() == '#';
    if (!is_variable_name(name) || (peek() != '=' && !is_bare)) {
      refuse("expected NAME=VALUE, as `env` prints it, or a comment that starts with #");
    }
    if (!is_bare) {
      ++at_;
      variables_[name] = value(is_shell);
      return;
    }
    rest_of_line();
    // Docker passes on a bare name's present value; a shell exports it without one.
    if (unsets) variables_.erase(name);
    const char* present = is_shell ? nullptr : std::getenv(name.c_str());
    if (present != nullptr) variables_[name] = present;
  }

  std::string value(bool is_shell) {
    const size_t after_equals = at_;
    skip_blanks();
    if (peek() == '#' && at_ > after_equals) {
      rest_of_line();
      return "";
    }
    if (text_.compare(at_, 3, "\xE2\x80\x9C") == 0 || text_.compare(at_, 3, "\xE2\x80\x98") == 0) {
      refuse("the value is in curly quotes; use straight ones, or none");
    }
    if (!starts_quote()) return unquoted(is_shell);
    std::string result;
    while (kBlanks.find(peek()) == std::string_view::npos && peek() != '\n' && peek() != ';') {
      if (starts_quote()) {
        result += quoted(is_shell);
      } else {
        at_ += peek() == '\\' ? 1 : 0;
        result += text_[at_++];
      }
    }
    const std::string_view rest = trimmed(rest_of_line());
    if (!rest.empty() && rest != ";" && !rest.starts_with('#')) {
      refuse(
          "text follows the closing quote; put one variable on each line, and all of its value in "
          "the quotes");
    }
    return result;
  }

  bool starts_quote() const {
    return peek() == '"' || peek() == '\'' || (peek() == '$' && peek(1) == '\'');
  }

  std::string unquoted(bool is_shell) {
    std::string result;
    while (peek() != '\n') {
      if (kBlanks.find(peek()) != std::string_view::npos && peek(1) == '#') break;
      if (is_shell && peek() == ';') break;
      if (is_shell && peek() == '\\' && peek(1) != '\n')
        ++at_;
      else if (expands(is_shell)) {
        result += expansion();
        continue;
      }
      result += text_[at_++];
    }
    rest_of_line();
    return std::string(trimmed(result));
  }

  std::string quoted(bool is_shell) {
    const bool is_ansi = peek() == '$';
    at_ += is_ansi ? 1 : 0;
    const char quote = text_[at_++];
    std::string result;
    while (at_ < text_.size() && peek() != quote) {
      if (peek() == '\\' && (is_ansi || quote == '"')) {
        result += escape(is_ansi || !is_shell);
      } else if (quote == '"' && expands(is_shell)) {
        result += expansion();
      } else {
        result += text_[at_++];
      }
    }
    if (at_++ >= text_.size()) refuse(fmt::format("the quote {} is never closed", quote));
    return result;
  }

  std::string escape(bool has_control_letters) {
    const char letter = peek(1);
    at_ += 2;
    if (has_control_letters && letter >= '0' && letter <= '7') {
      int code = letter - '0';
      for (int i = 0; i < 2 && peek() >= '0' && peek() <= '7'; ++i)
        code = code * 8 + (text_[at_++] - '0');
      return {static_cast<char>(code)};
    }
    if (const size_t found = std::string_view("nrtE").find(letter);
        has_control_letters && found != std::string_view::npos) {
      return {"\n\r\t\x1b"[found]};
    }
    if (letter == '\n') return "";
    const bool is_special = std::string_view("\"\\$`").find(letter) != std::string_view::npos ||
                            (has_control_letters && letter == '\'');
    return is_special ? std::string{letter} : std::string{'\\', letter};
  }

  // dotenv files expand ${NAME}; shells expand $NAME too.
  bool expands(bool is_shell) const {
    if (is_shell && (peek() == '`' || (peek() == '$' && peek(1) == '('))) {
      refuse(
          "traindiff runs no command from a file; source it, then save the result with: env > "
          "FILE");
    }
    return peek() == '$' && (peek(1) == '{' || (is_shell && is_name_letter(peek(1))));
  }

  std::string expansion() {
    const bool braced = peek(1) == '{';
    at_ += braced ? 2 : 1;
    const std::string name = word();
    std::string otherwise;
    if (braced) {
      const size_t end = text_.find_first_of("}\n", at_);
      const std::string modifier = text_.substr(at_, end - at_);
      if (end == std::string::npos || text_[end] != '}' ||
          !(modifier.empty() || modifier.starts_with(":-"))) {
        refuse("only ${NAME} and ${NAME:-default} are expanded; put a literal $ in single quotes");
      }
      if (!modifier.empty()) otherwise = modifier.substr(2);
      at_ = end + 1;
    }
    const char* present = std::getenv(name.c_str());
    const std::string found = variables_.contains(name) ? variables_[name]
                              : present != nullptr      ? present
                                                        : "";
    return found.empty() ? otherwise : found;
  }

  static constexpr const char* kInFunction = "()";

  std::string text_;
  const std::string& name_;
  bool is_dump_ = false;
  size_t at_ = 0;
  size_t line_start_ = 0;
  std::string last_;
  Settings variables_;
};

}  // namespace

Settings parse_env_file(std::string_view bytes, const std::string& name) {
  const std::string text = normalised_text(bytes);

  if (text.find('\0') != std::string::npos) return parse_nul_separated(text, name);
  return Parser(with_plain_spaces(text), name).parse();
}

}  // namespace traindiff::launch
