#include "base/duration.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace traindiff::inline base {

std::optional<double> parse_duration(const std::string& option, const std::string& text) {
  if (text.empty()) return std::nullopt;
  const std::map<std::string_view, double> units = {{"", 1},   {"ms", 1e-3}, {"s", 1},
                                                    {"m", 60}, {"min", 60},  {"h", 3600}};
  double number = 0;
  const auto unit =
      units.find(trimmed(std::from_chars(text.data(), text.data() + text.size(), number).ptr));
  if (unit == units.end() || !std::isfinite(number) || number <= 0) {
    throw Error(fmt::format("{} takes a time above zero, such as 90, 90s, 5m or 2h, not '{}'",
                            option, text));
  }
  return number * unit->second;
}

}  // namespace traindiff::inline base
