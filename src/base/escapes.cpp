#include "base/escapes.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/text.hpp"

namespace traindiff::inline base {
namespace {

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  return joined(lines, "\n") + (text.ends_with('\n') ? "\n" : "");
}

}  // namespace

std::string markup_text(std::string_view text) {
  // XML has no way to write the last two.
  return replaced(printable_lines(text), {{"&", "&amp;"},
                                          {"<", "&lt;"},
                                          {">", "&gt;"},
                                          {"\"", "&quot;"},
                                          {"\xEF\xBF\xBE", "\\ufffe"},
                                          {"\xEF\xBF\xBF", "\\uffff"}});
}

std::string markdown_text(std::string_view text) {
  // Mentions, links to issues, emoji and addresses are found after the escapes have been read, so
  // these get a character that takes no room.
  std::string plain;
  const std::string shown = printable(text);
  for (size_t i = 0; i < shown.size(); ++i) {
    const char c = shown[i];
    const bool starts_list =
        c == '.' && shown.find_first_not_of("0123456789") == i && shown.substr(i + 1, 1) == " ";
    if (std::string_view("\\`*_[]<>|~$&#!").find(c) != std::string_view::npos || starts_list ||
        (i == 0 && std::string_view("-+=/").find(c) != std::string_view::npos))
      plain += '\\';
    plain += c;
    const bool joins_next = i + 1 < shown.size() && shown[i + 1] != ' ';
    if (joins_next && (c == '@' || c == '#' || c == ':' || plain.ends_with("www")))
      plain += "&#8288;";
  }
  return plain;
}

namespace {

// Longer than any run of backticks in the text.
std::string fence_for(std::string_view text, size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

}  // namespace

std::string markdown_code(std::string_view text) {
  const std::string fence = fence_for(text, 1);
  const std::string padding = fence.size() > 1 ? " " : "";
  return text.empty() ? "" : fence + padding + printable(text) + padding + fence;
}

std::string markdown_block(std::string_view text) {
  const std::string fence = fence_for(text, 3);
  std::string block = fence + "text\n";
  for (const std::string& line : split(text.substr(0, text.find_last_not_of('\n') + 1), '\n'))
    block += printable(line) + "\n";
  return block + fence + "\n";
}

std::string script_text(std::string_view json) { return replaced(json, {{"<", "\\u003c"}}); }

}  // namespace traindiff::inline base
