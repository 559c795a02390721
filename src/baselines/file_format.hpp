#pragma once

#include <string>
#include <string_view>

#include "baselines/baseline.hpp"

// A baseline as text; docs/reference/formats.md specifies it.
namespace traindiff::baselines {

// The significant digits of the statistics.
inline constexpr int kStatisticsDigits = 6;

std::string format_baseline(const Baseline& baseline);

// Takes the text as git and editors may have left it. Throws an Error that names `label` and the
// line, or says that the text was cut or edited.
Baseline parse_baseline(std::string_view bytes, const std::string& label);

// Whether `bytes` start as a baseline does, damaged or not. Throws an Error for a later version.
bool starts_as_baseline(std::string_view bytes, const std::string& label);

}  // namespace traindiff::baselines
