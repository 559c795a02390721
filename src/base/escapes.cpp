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

std::string script_text(std::string_view json) { return replaced(json, {{"<", "\\u003c"}}); }

}  // namespace traindiff::inline base
