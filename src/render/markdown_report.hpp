#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "result/report.hpp"
#include "result/test_case.hpp"

namespace traindiff::render {

// A comment by which a bot finds its earlier summary, and we our own file.
inline constexpr std::string_view kMarkdownStart = "<!-- traindiff report -->";

// In the Markdown of GitHub and GitLab, and short enough for a comment on a pull request.
std::string render_markdown(const Report& report, const std::string& title,
                            const std::vector<TestCase>& cases);

}  // namespace traindiff::render
