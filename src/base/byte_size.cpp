#include "base/byte_size.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace traindiff::inline base {
namespace {

// As in `du` and `truncate`: "G" and "GiB" count in 1024s, and "GB" in 1000s. 0 for no unit.
double bytes_in(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgtp").find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos ||
      !(rest.empty() || rest == "i" || rest == "ib" || rest == "b"))
    return 0;
  return std::pow(rest == "b" ? 1000 : 1024, power + 1);
}

}  // namespace

uint64_t parse_byte_size(const std::string& option, const std::string& text) {
  constexpr double kMost = 0x1p62;
  const std::string size(trimmed(text));
  double number = -1;
  const char* unit = std::from_chars(size.data(), size.data() + size.size(), number).ptr;
  const double factor = bytes_in(lower_case(std::string(trimmed(unit))));
  if (factor == 0 || !std::isfinite(number) || number < 0) {
    throw Error(fmt::format("{} takes a size such as 500M, 4GiB or 1.5T, not '{}'", option, text));
  }
  return static_cast<uint64_t>(std::min(number * factor, kMost));
}

std::string byte_size_text(uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  auto size = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; size >= 1024; size /= 1024) ++prefix;
  return fmt::format("{:.{}f} {}iB", size, size < 10 ? 1 : 0, *prefix);
}

}  // namespace traindiff::inline base
