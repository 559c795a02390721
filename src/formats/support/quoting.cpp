#include "formats/support/quoting.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstdint>

#include "base/error.hpp"
#include "base/text.hpp"

namespace traindiff::formats {

std::string quoted_name(std::string_view name) {
  if (!name.empty() && name.front() != '"' && trimmed(name) == name && printable(name) == name) {
    return std::string(name);
  }
  std::string text = "\"";
  for (const char letter : name) {
    const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    text += plain ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<uint8_t>(letter));
  }
  return text + '"';
}

std::string unquoted_name(std::string_view text) {
  if (text.empty()) throw Error("the name is missing");
  if (text.front() != '"') return std::string(text);
  if (text.size() < 2 || text.back() != '"') throw Error("the name lacks its closing quote");
  text = text.substr(1, text.size() - 2);
  std::string name;
  while (!text.empty()) {
    auto byte = static_cast<uint8_t>(text.front());
    const bool escaped = byte == '\\';
    if (escaped && (text.size() < 4 || text[1] != 'x' ||
                    std::from_chars(&text[2], &text[2] + 2, byte, 16).ptr != &text[2] + 2)) {
      throw Error("the name has a backslash that does not start an escape such as \\x22");
    }
    name += static_cast<char>(byte);
    text.remove_prefix(escaped ? 4 : 1);
  }
  return name;
}

}  // namespace traindiff::formats
