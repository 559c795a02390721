#pragma once

#include <string>
#include <vector>

#include "result/report.hpp"

namespace traindiff {

// One check among those of a suite; or a whole command.
struct TestCase {
  enum class Result : uint8_t { kPassed, kFailed, kError, kSkipped };

  std::string name;
  Result result = Result::kSkipped;
  std::string verdict;
  std::string message;  // one line
  std::string text;     // its report
  double seconds = 0;
};

// A difference is a failure; whatever prevents a verdict is an error.
TestCase test_case_of(const Report& report, std::string name, double seconds);

std::string render_junit(const std::string& suite, const std::vector<TestCase>& cases);

}  // namespace traindiff
