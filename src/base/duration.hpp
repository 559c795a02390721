#pragma once

#include <optional>
#include <string>

namespace traindiff::inline base {

// "90", "90s", "5m" or "2h" in seconds; nothing for "". Throws an Error that names `option`.
std::optional<double> parse_duration(const std::string& option, const std::string& text);

}  // namespace traindiff::inline base
