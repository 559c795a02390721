#include "formats/python/pickle_text.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace traindiff::formats {
namespace {

[[noreturn]] void throw_misspelt(std::string_view text) {
  throw Error(fmt::format("its pickle is corrupt at '{}'", text.substr(0, 20)));
}

uint32_t take_hex(std::string_view& text, size_t digits) {
  uint32_t code = 0;
  if (text.size() < digits ||
      std::from_chars(text.data(), text.data() + digits, code, 16).ptr != text.data() + digits) {
    throw_misspelt(text);
  }
  text.remove_prefix(digits);
  return code;
}

}  // namespace

Value integer_from_bytes(std::string_view bytes, Heap& heap) {
  if (bytes.size() > sizeof(int64_t)) {
    std::string digits = "0x";
    for (size_t i = bytes.size(); i-- > 0;) {
      digits += fmt::format("{:02x}", static_cast<uint8_t>(bytes[i]));
    }
    return heap.make_text(Node::Type::kBigInteger, std::move(digits));
  }
  int64_t value = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
  bytes.copy(reinterpret_cast<char*>(&value), bytes.size());
  return value;
}

Value integer_from_line(std::string_view line, Heap& heap) {
  if (line == "00" || line == "01") return line == "01";
  if (line.ends_with('L')) line.remove_suffix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(line.begin(), line.end(), value);
  if (end != line.end() || line.empty()) throw_misspelt(line);
  if (error == std::errc()) return value;
  return heap.make_text(Node::Type::kBigInteger, std::string(line));
}

double real_from_line(std::string_view line) {
  double value = 0;
  if (std::from_chars(line.begin(), line.end(), value).ptr != line.end()) throw_misspelt(line);
  return value;
}

std::string string_from_quoted_line(std::string_view line) {
  if (line.size() < 2 || line.front() != line.back()) throw_misspelt(line);
  line = line.substr(1, line.size() - 2);
  std::string text;
  while (!line.empty()) {
    const bool escaped = line.front() == '\\' && line.size() > 1;
    const char letter = line[escaped ? 1 : 0];
    line.remove_prefix(escaped ? 2 : 1);
    const size_t control = escaped ? std::string_view("nrt").find(letter) : std::string_view::npos;
    if (escaped && letter == 'x') {
      text += static_cast<char>(take_hex(line, 2));
    } else {
      text += control == std::string_view::npos ? letter : "\n\r\t"[control];
    }
  }
  return text;
}

std::string string_from_unicode_line(std::string_view line) {
  std::string text;
  while (!line.empty()) {
    const size_t digits = line.starts_with("\\u") ? 4 : line.starts_with("\\U") ? 8 : 0;
    const auto first = static_cast<uint8_t>(line.front());
    line.remove_prefix(digits > 0 ? 2 : 1);
    append_utf8(text, digits > 0 ? take_hex(line, digits) : first);
  }
  return text;
}

}  // namespace traindiff::formats
