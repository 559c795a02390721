#pragma once

#include <string>
#include <vector>

#include "result/report.hpp"
#include "result/test_case.hpp"

namespace traindiff::render {

// A difference is a failure; whatever prevents a verdict is an error.
TestCase test_case_of(const Report& report, std::string name, double seconds);

std::string render_junit(const std::string& suite, const std::vector<TestCase>& cases);

}  // namespace traindiff::render
