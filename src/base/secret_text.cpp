#include "base/secret_text.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"

namespace traindiff::inline base {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool is_in_word(char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; }
bool is_quote(char c) { return c == '"' || c == '\''; }

std::string upper_words(std::string_view name) {
  std::string upper(name);
  for (char& c : upper) c = is_alphanumeric(c) ? static_cast<char>(std::toupper(c)) : '_';
  return upper;
}

bool has_part(const std::string& name, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return name.find(part) != kNone; });
}

bool has_plain_secret_word(const std::string& upper) {
  return has_part(upper, {"SECRET", "PASSW", "PASSPHRASE", "CREDENTIAL", "COOKIE", "WEBHOOK",
                          "AUTHORIZATION", "CONNECTION_STRING", "BEARER"});
}

// Unlike a word, a name or a call, a credential has some length, and digits or odd capitals.
bool looks_like_credential(std::string_view value) {
  constexpr size_t kShortest = 8;
  const auto count = [&](int (*test)(int)) {
    return std::count_if(value.begin(), value.end(),
                         [&](char c) { return test(static_cast<unsigned char>(c)) != 0; });
  };
  return value.size() >= kShortest && value.find_first_of("([ ") == kNone && count(isalpha) > 0 &&
         ((count(isdigit) > 0 && value.find(".weight") == kNone && value.find(".bias") == kNone) ||
          (count(isupper) > 2 && count(islower) > 0));
}

// With no name to go by: letters of both cases, broken by digits more often than a class's name is.
bool looks_random(std::string_view word) {
  constexpr size_t kShortest = 20;
  constexpr int kFewestBreaks = 3;
  const auto is = [](int (*test)(int), char c) { return test(static_cast<unsigned char>(c)) != 0; };
  if (word.size() < kShortest || word.front() == '_') return false;  // C++ symbols start so.
  size_t length = 0;
  int breaks = 0;
  bool upper = false;
  bool lower = false;
  for (size_t i = 0; i < word.size(); ++i) {
    const bool inside = is_alphanumeric(word[i]);
    length = inside ? length + 1 : 0;
    breaks =
        inside ? breaks + int{length > 1 && is(isdigit, word[i]) && is(isalpha, word[i - 1])} : 0;
    upper = inside && (upper || is(isupper, word[i]));
    lower = inside && (lower || is(islower, word[i]));
    if (length >= kShortest && breaks >= kFewestBreaks && upper && lower) return true;
  }
  return false;
}

class Scrubber {
 public:
  Scrubber(std::string_view text, TextKind kind, std::vector<std::string>* found)
      : text_(text), kind_(kind), found_(found) {}

  std::string run() && {
    for (size_t at = 0; at < text_.size();) {
      if (!is_in_word(text_[at])) {
        ++at;
        continue;
      }
      const size_t end = skip(at, is_in_word);
      look_at(at, end);
      at = std::max(end, copied_);
    }
    return result_.append(text_.substr(copied_));
  }

 private:
  char at(size_t position) const { return position < text_.size() ? text_[position] : '\0'; }

  template <typename Test>
  size_t skip(size_t position, const Test& test) const {
    while (position < text_.size() && test(text_[position])) ++position;
    return position;
  }

  size_t first_of(std::string_view letters, size_t from) const {
    return std::min(text_.find_first_of(letters, from), text_.size());
  }

  void hide(size_t begin, size_t end) {
    const std::string_view secret = text_.substr(begin, end - begin);
    if (secret.empty() || secret.starts_with(kRedacted)) return;
    if (found_ != nullptr) found_->emplace_back(secret);
    result_.append(text_.substr(copied_, begin - copied_)).append(kRedacted);
    copied_ = end;
  }

  void look_at(size_t begin, size_t end) {
    const std::string_view word = text_.substr(begin, end - begin);
    if (word == "-----BEGIN") {
      const size_t last = text_.find("-----END", end);
      return hide(begin, last == kNone ? text_.size() : first_of("\n\"'", last));
    }
    const bool is_literal = kind_ == TextKind::kCode && begin > 0 && is_quote(at(begin - 1)) &&
                            is_quote(at(end)) && has_key_like_run(word);
    const bool is_in_path = begin > 0 && at(begin - 1) == '/';
    if (is_known_key(word) || is_literal || (!is_in_path && looks_random(word)))
      return hide(begin, end);
    if (word == "-u" || word == "--user") return hide_password_of_user(end + 1);
    if (text_.substr(end, 3) == "://") return hide_login(end + 3);
    const bool is_scheme = word == "Bearer" || word == "Basic";
    if (is_scheme || has_secret_name(word.substr(word.rfind('.', word.size() - 2) + 1)))
      hide_value_of(word, begin, end);
  }

  void hide_login(size_t start) {
    const std::string_view authority = text_.substr(start, first_of(" \t\n\"'/", start) - start);
    const size_t sign = authority.rfind('@');
    if (sign == kNone) return;
    hide(start, start + sign);
    const size_t colon = authority.find(':');
    if (found_ != nullptr && colon < sign)
      found_->emplace_back(authority.substr(colon + 1, sign - colon - 1));
  }

  // As curl takes it: "bob:password".
  void hide_password_of_user(size_t start) {
    const size_t colon = skip(start + (is_quote(at(start)) ? 1 : 0), is_in_word);
    if (at(colon) == ':') hide(colon + 1, first_of(" \t\n\"'", colon));
  }

  // After `name`: an equals sign or a colon, a comma as in a list of arguments, or a space.
  void hide_value_of(std::string_view name, size_t begin, size_t end) {
    if (begin > 0 && at(begin - 1) == '/') return;  // part of a path
    const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
    const size_t sign =
        skip(skip(end, [](char c) { return is_quote(c) || c == ']' || c == '\\'; }), is_blank);
    const bool is_assigned = (at(sign) == '=' && at(sign + 1) != '=') || at(sign) == ':';
    const bool is_option = name.starts_with('-');
    const bool is_listed = at(sign) == ',' && is_quote(at(end));
    if (!is_assigned && !is_listed && !is_blank(at(end))) return;
    size_t start = skip(is_assigned || is_listed ? sign + 1 : end, is_blank);
    // YAML may have the value on a line of its own.
    if (at(sign) == ':' && at(start) == '\n' && is_blank(at(start + 1))) {
      const size_t next = skip(start + 1, is_blank);
      if (text_.substr(next, first_of("\n", next) - next).find(':') == kNone) start = next;
    }
    if (at(start) == '\\' && is_quote(at(start + 1))) ++start;

    const bool is_sure = surely_names_secret(name) && (is_assigned || is_option);
    const bool any_will_do = is_sure || (kind_ == TextKind::kCommand && (is_assigned || is_option));
    if (at(start) == '(' && is_quote(at(start + 1)) && is_assigned)  // auth=("bob", "...")
      return hide(start + 1, first_of(")\n", start));
    if (is_quote(at(start))) {
      const size_t close = first_of(std::array{at(start), '\n', '\0'}.data(), start + 1);
      if (any_will_do || looks_like_credential(text_.substr(start + 1, close - start - 1)))
        hide(start + 1, close);
      return;
    }
    if ((!is_assigned && at(start) == '-') || is_listed) return;
    // A header's value has spaces: "Authorization: Token ...".
    const bool is_header = at(sign) == ':' && has_part(upper_words(name), {"AUTHORIZ", "COOKIE"});
    const size_t stop = first_of(is_header ? "\n\"'" : " \t\r\n\"'&,;)}", start);
    const std::string_view value = text_.substr(start, stop - start);
    const bool may_be_code = kind_ != TextKind::kCommand && !is_header &&
                             (kind_ == TextKind::kCode || value.find_first_of("([") != kNone);
    const bool is_in_url = begin > 0 && (at(begin - 1) == '?' || at(begin - 1) == '&');
    const bool is_name = kind_ == TextKind::kCode && value.find_first_of("._") != kNone;
    if ((any_will_do && !may_be_code) || is_in_url || (looks_like_credential(value) && !is_name))
      hide(start, stop);
  }

  std::string_view text_;
  TextKind kind_;
  std::vector<std::string>* found_;
  std::string result_;
  size_t copied_ = 0;
};

}  // namespace

bool has_secret_name(std::string_view name) {
  const std::string upper = upper_words(name);
  if (name == "PWD" || upper == "OLDPWD" || upper == "DESKTOP_SESSION" ||
      upper.starts_with("XDG_SESSION_"))
    return false;
  if (has_plain_secret_word(upper) || has_part(upper, {"PRIVATE"})) return true;
  // Whole words or endings only: TOKENIZERS_PARALLELISM and MAX_TOKENS are no secrets.
  const std::vector<std::string> words = split(upper, '_');
  return std::any_of(words.begin(), words.end(), [](const std::string& word) {
    return word.ends_with("TOKEN") || word.ends_with("KEY") || word.ends_with("AUTH") ||
           word == "KEYS" || word == "PASS" || word == "PWD" || word == "PW" || word == "PAT" ||
           word == "DSN" || word == "JWT" || word == "CREDS" || word == "SESSION" ||
           word == "SALT" || word == "SAS" || word == "SIG" || word == "SIGNATURE";
  });
}

bool surely_names_secret(std::string_view name) {
  std::string upper = upper_words(name);
  if (has_plain_secret_word(upper)) return true;
  std::erase(upper, '_');
  return upper.ends_with("AUTH") ||
         has_part(upper, {"APIKEY", "ACCESSKEY", "PRIVATEKEY", "LICENSEKEY", "WANDBKEY", "APITOKEN",
                          "ACCESSTOKEN", "AUTHTOKEN", "HUBTOKEN", "HFTOKEN", "REFRESHTOKEN",
                          "SESSIONTOKEN", "SERVICETOKEN", "BOTTOKEN"});
}

bool has_key_like_run(std::string_view value) {
  constexpr size_t kShortestKey = 20;
  if (value.starts_with('/')) return false;  // Paths of package stores look like keys.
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

bool is_known_key(std::string_view value) {
  const auto prefixes = {"hf_",   "ghp_",     "gho_", "ghs_",     "github_pat_", "glpat-",
                         "sk-",   "sk_live_", "xox",  "AKIA",     "ASIA",        "AIza",
                         "pypi-", "dapi",     "eyJ",  "wandb_v1_"};
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return value.starts_with(prefix); }) &&
         has_key_like_run(value);
}

std::string scrubbed(std::string_view text, TextKind kind, std::vector<std::string>* found) {
  return Scrubber(text, kind, found).run();
}

}  // namespace traindiff::inline base
