#pragma once

#include <string>
#include <vector>

#include "render/junit_report.hpp"
#include "result/report.hpp"

namespace traindiff::render {

// One page that needs no other file and no network. `title` says what was run; `cases` are the
// entries of a suite.
std::string render_html(const Report& report, const std::string& title,
                        const std::vector<TestCase>& cases = {});

}  // namespace traindiff::render
