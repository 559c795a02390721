#include "base/text.hpp"

#include <iconv.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <numeric>
#include "base/error.hpp"

namespace traindiff::inline base {
namespace {

// The recorder links this file, and must not need libfmt in the user's process.
std::string printed(const char* format, auto number) {
  std::array<char, 32> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), format, number));
  return text.data();
}

bool controls_terminal(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string from_utf16(std::string bytes) {
  const iconv_t converter = ::iconv_open("UTF-8//IGNORE", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) throw_system_error("read UTF-16");
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  ::iconv(converter, &in, &in_left, &out, &out_left);
  ::iconv_close(converter);
  return text.erase(text.size() - out_left);
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool same = std::tolower(static_cast<unsigned char>(letter)) ==
                        std::tolower(static_cast<unsigned char>(b[j - 1]));
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

}  // namespace

void append_utf8(std::string& text, uint32_t code) {
  utf8::unchecked::append(code, std::back_inserter(text));
}

std::string printable(std::string_view text) {
  std::string result;
  for (auto at = text.begin(); at != text.end();) {
    for (const auto invalid = utf8::find_invalid(at, text.end()); at != invalid;) {
      const uint32_t code = utf8::unchecked::next(at);
      if (!controls_terminal(code)) {
        append_utf8(result, code);
      } else {
        result += printed(code < 0x80 ? "\\x%02x" : "\\u%04x", code);
      }
    }
    if (at != text.end()) result += printed("\\x%02x", static_cast<unsigned char>(*at++));
  }
  return result;
}

size_t display_width(std::string_view text) {
  const std::string valid = utf8::replace_invalid(std::string(text));
  return utf8::distance(valid.begin(), valid.end());
}

std::string shortened(std::string_view text, size_t width) {
  if (display_width(text) <= width || width < 5) return std::string(text);
  const std::u32string codes = utf8::utf8to32(utf8::replace_invalid(std::string(text)));
  const size_t head = (width - 3) / 2;
  return utf8::utf32to8(codes.substr(0, head) + U"..." +
                        codes.substr(codes.size() - (width - 3 - head)));
}

std::pair<std::string, std::string> shortened_apart(std::string_view a, std::string_view b,
                                                    size_t width) {
  std::pair both(shortened(a, width), shortened(b, width));
  if (both.first != both.second || a == b) return both;
  const auto common = static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  size_t start = common - std::min(common, width / 4);
  while (start > 0 && (static_cast<unsigned char>(a[start]) & 0xC0U) == 0x80U) --start;
  return {"..." + shortened(a.substr(start), width - 3),
          "..." + shortened(b.substr(start), width - 3)};
}

std::vector<std::string> wrapped(std::string_view text, size_t width) {
  std::vector<std::string> lines;
  size_t used = 0;
  for (const std::string& word : split(text, ' ')) {
    const size_t length = display_width(word);
    if (!lines.empty() && used + 1 + length <= width) {
      lines.back() += ' ' + word;
      used += 1 + length;
    } else {
      lines.push_back(word);
      used = length;
    }
  }
  return lines;
}

std::string grouped(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t at = digits.size(); at > 3;) digits.insert(at -= 3, 1, ',');
  return digits;
}

std::string counted(uint64_t number, std::string_view noun, std::string_view plural) {
  if (number == 1) return "1 " + std::string(noun);
  return grouped(number) + " " + (plural.empty() ? std::string(noun) + "s" : std::string(plural));
}

std::string listed(const std::vector<std::string>& items, size_t most) {
  if (items.size() > most) {
    return joined({items.begin(), items.begin() + most}, ", ") + " and " +
           grouped(items.size() - most) + " more";
  }
  if (items.size() < 2) return joined(items, "");
  return joined({items.begin(), items.end() - 1}, ", ") + " and " + items.back();
}

std::string ranks_phrase(std::vector<int> ranks) {
  constexpr size_t kMostSpans = 6;
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  std::vector<std::string> spans;
  for (size_t first = 0; first < ranks.size();) {
    if (spans.size() == kMostSpans) {
      spans.push_back(std::to_string(ranks.size() - first) + " more");
      break;
    }
    size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    if (last == first + 1) last = first;
    spans.push_back(std::to_string(ranks[first]) +
                    (last > first ? "-" + std::to_string(ranks[last]) : ""));
    first = last + 1;
  }
  std::string phrase = ranks.size() == 1 ? "rank " : "ranks ";
  for (size_t i = 0; i < spans.size(); ++i) {
    phrase += (i == 0 ? "" : i + 1 == spans.size() ? " and " : ", ") + spans[i];
  }
  return phrase;
}

std::string brief_number(double value) {
  if (std::isnan(value)) return "nan";
  if (std::abs(value) >= 100 && std::abs(value) < 1e6) return printed("%.0f", value);
  return printed("%.2g", value);
}

void add_once(std::vector<std::string>& texts, const std::string& text) {
  if (std::find(texts.begin(), texts.end(), text) == texts.end()) texts.push_back(text);
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) result += separator;
    result += items[i];
  }
  return result;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string shell_quoted(std::string_view word) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-+=/.,:@%").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string shell_command(const std::vector<std::string>& words) {
  std::vector<std::string> quoted(words.size());
  std::transform(words.begin(), words.end(), quoted.begin(), shell_quoted);
  return joined(quoted, " ");
}

std::string replaced(std::string_view text, Replacements replacements) {
  std::string result;
  while (!text.empty()) {
    const auto* match =
        std::find_if(replacements.begin(), replacements.end(),
                     [&](const auto& each) { return text.starts_with(each.first); });
    const bool found = match != replacements.end();
    result += found ? match->second : text.substr(0, 1);
    text.remove_prefix(found ? match->first.size() : 1);
  }
  return result;
}

std::string normalised_text(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return normalised_text(from_utf16(std::string(bytes)));
  while (utf8::starts_with_bom(bytes.begin(), bytes.end())) bytes.remove_prefix(sizeof utf8::bom);
  return replaced(bytes, {{"\r\n", "\n"}, {"\r", "\n"}});
}

std::string with_plain_spaces(std::string_view text) {
  return replaced(text, {{"\u00a0", " "}, {"\u200b", ""}, {"\ufeff", ""}, {"\x1a", ""}});
}

std::string nearest_word(std::string_view word, const std::vector<std::string>& candidates) {
  std::string nearest;
  size_t least = word.size() / 3 + 2;
  for (const std::string& candidate : candidates) {
    if (const size_t distance = edit_distance(word, candidate); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace traindiff::inline base
