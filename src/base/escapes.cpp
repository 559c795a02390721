#include "base/escapes.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/text.hpp"

namespace traindiff {
namespace {

using Replacements = std::initializer_list<std::pair<std::string_view, std::string_view>>;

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

std::string json_string(std::string_view text) {
  return '"' +
         replaced(printable_lines(text),
                  {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"<", "\\u003c"}}) +
         '"';
}

}  // namespace traindiff
