#pragma once

#include <string>

#include "result/test_case.hpp"

namespace traindiff::render {

// The line for an entry of a suite that has just ended. Names are padded to `name_width`.
std::string render_suite_line(const TestCase& test, size_t name_width, bool colour);

}  // namespace traindiff::render
