#include "launch/settings/env_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/settings/knobs.hpp"
#include "launch/settings/limits.hpp"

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
    expanded_on_line_ = 0;
    skip_blanks();
    if (peek() == '#' || peek() == '\n') {
      rest_of_line();
      return;
    }
    const std::string name = word();
    const bool is_shell =
        (name == "export" || name == "declare" || name == "typeset" || name == "unset") &&
        kBlanks.find(peek()) != std::string_view::npos;
    if (is_shell) return parse_shell_words(/*unsets=*/name == "unset");
    skip_blanks();
    const bool is_bare = peek() == '\n' || peek() == '#';
    if (!is_variable_name(name) || (peek() != '=' && !is_bare)) refuse_line();
    if (!is_bare) {
      ++at_;
      variables_[name] = value();
      return;
    }
    rest_of_line();
    // Docker passes on a bare name's present value.
    if (const char* present = std::getenv(name.c_str())) variables_[name] = present;
  }

  [[noreturn]] void refuse_line() const {
    refuse("expected NAME=VALUE, as `env` prints it, or a comment that starts with #");
  }

  bool is_blank() const { return kBlanks.find(peek()) != std::string_view::npos; }
  bool ends_word() const { return is_blank() || peek() == '\n' || peek() == ';'; }

  void skip_between_words() {
    for (skip_blanks(); peek() == '\\' && peek(1) == '\n' && at_ + 1 < text_.size(); skip_blanks())
      at_ += 2;
  }

  // As in "export A=1 B='2 3'; unset C". Like a shell, it expands all words before it sets any.
  void parse_shell_words(bool unsets) {
    Settings assigned;
    for (skip_between_words(); !ends_word() && peek() != '#'; skip_between_words()) {
      const bool is_option = peek() == '-' && assigned.empty();
      at_ += is_option ? 1 : 0;
      const std::string name = word();
      if (is_option) continue;
      const size_t after_name = at_;
      skip_blanks();
      if (peek() != '=') at_ = after_name;
      if (!is_variable_name(name) || (peek() != '=' && !ends_word())) refuse_word(assigned);
      if (peek() == '=') {
        ++at_;
        assigned[name] = shell_value(/*is_spaced=*/at_ > after_name + 1);
      } else if (unsets) {
        variables_.erase(name);
      } else if (!assigned.empty() && !variables_.contains(name) &&
                 std::getenv(name.c_str()) == nullptr) {
        refuse_word(assigned);  // A shell would export nothing, and drop this part of a value.
      }
    }
    for (auto& [name, value] : assigned) variables_[name] = std::move(value);
    if (peek() == ';') {
      ++at_;
    } else {
      rest_of_line();
    }
  }

  [[noreturn]] void refuse_word(const Settings& assigned) const {
    if (assigned.empty()) refuse_line();
    refuse("a space ends a value after `export`; put all of the value in quotes");
  }

  // People type "A = 1" and "A= 1", which no shell would take as they mean it.
  std::string shell_value(bool is_spaced) {
    const size_t after_equals = at_;
    skip_blanks();
    const size_t start = at_;
    const bool next_assigns = !word().empty() && peek() == '=' && !is_spaced;
    at_ = start;
    if (start > after_equals && (next_assigns || peek() == '#')) return "";
    refuse_curly_quotes();
    return joined_pieces(/*is_shell=*/true);
  }

  void refuse_curly_quotes() const {
    if (text_.compare(at_, 3, "\xE2\x80\x9C") == 0 || text_.compare(at_, 3, "\xE2\x80\x98") == 0) {
      refuse("the value is in curly quotes; use straight ones, or none");
    }
  }

  std::string joined_pieces(bool is_shell) {
    std::string result;
    while (!ends_word()) {
      if (starts_quote()) {
        result += quoted(is_shell);
      } else if (is_shell && expands(is_shell)) {
        result += expansion();
      } else {
        at_ += peek() == '\\' && at_ + 1 < text_.size() ? 1 : 0;
        if (const char letter = text_[at_++]; letter != '\n') result += letter;
      }
    }
    return result;
  }

  std::string value() {
    const size_t after_equals = at_;
    skip_blanks();
    if (peek() == '#' && at_ > after_equals) {
      rest_of_line();
      return "";
    }
    refuse_curly_quotes();
    if (!starts_quote()) return unquoted();
    std::string result = joined_pieces(/*is_shell=*/false);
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

  std::string unquoted() {
    std::string result;
    while (peek() != '\n' && !(is_blank() && peek(1) == '#')) {
      if (expands(/*is_shell=*/false)) {
        result += expansion();
      } else {
        result += text_[at_++];
      }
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
    expanded_on_line_ += found.size();
    if (const std::string why = expansion_.add_to_text(expanded_on_line_, found.size());
        !why.empty())
      refuse(why);
    return found.empty() ? otherwise : found;
  }

  static constexpr const char* kInFunction = "()";

  std::string text_;
  const std::string& name_;
  bool is_dump_ = false;
  size_t at_ = 0;
  size_t line_start_ = 0;
  size_t expanded_on_line_ = 0;
  Expansion expansion_;
  std::string last_;
  Settings variables_;
};

}  // namespace

Settings parse_env_file(std::string_view bytes, const std::string& name) {
  kSettingsLimit.check(bytes.size(), name);
  const std::string text = normalised_text(bytes);
  if (text.find('\0') != std::string::npos) return parse_nul_separated(text, name);
  return Parser(with_plain_spaces(text), name).parse();
}

}  // namespace traindiff::launch
