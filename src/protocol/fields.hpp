#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The types of the fields of notes and requests.
namespace traindiff::inline protocol {

// A line of the user's code.
struct Site {
  std::string file;  // "" where none is known
  int64_t line = 0;
  int64_t number = 0;  // what a request calls it

  explicit operator bool() const { return !file.empty(); }
  bool operator==(const Site&) const = default;

  // "train.py:12", or "".
  std::string text() const { return file.empty() ? "" : file + ":" + std::to_string(line); }

  // The reverse, as of a line of a stack.
  static Site of(const std::string& text) {
    const size_t colon = text.rfind(':');
    if (colon == std::string::npos) return {};
    return {text.substr(0, colon), std::strtoll(text.c_str() + colon + 1, nullptr, 10)};
  }
};

template <char Separator>
struct Joined : std::vector<std::string> {};
using Lines = Joined<'\n'>;
using Words = Joined<' '>;

using Entries = std::map<std::string, std::string>;

template <typename T>
concept Spelled = requires(T value) {
  spellings(value);
};

template <Spelled T>
constexpr const char* spelling(T value) {
  return spellings(value)[static_cast<size_t>(value)];
}

template <Spelled T>
constexpr std::optional<T> spelled(std::string_view text) {
  for (size_t i = 0; i < spellings(T()).size(); ++i) {
    if (text == spellings(T())[i]) return static_cast<T>(i);
  }
  return std::nullopt;
}

}  // namespace traindiff::inline protocol
