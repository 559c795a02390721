#include "render/junit_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/escapes.hpp"
#include "base/text.hpp"
#include "render/text_report.hpp"
#include "render/words.hpp"

namespace traindiff::render {
namespace {

using Result = TestCase::Result;

std::string attribute(const std::string& text) { return markup_text(printable(text)); }

std::string case_xml(const TestCase& each) {
  const std::string text = markup_text(each.text);
  std::string body = fmt::format("<system-out>{}</system-out>", text);
  if (each.result == Result::kSkipped) {
    body = fmt::format(R"(<skipped message="{}"/>)", attribute(each.message));
  } else if (each.result != Result::kPassed) {
    body = fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)",
                       each.result == Result::kFailed ? "failure" : "error",
                       verdict_name(each.verdict), attribute(each.message), text);
  }
  return fmt::format(
      "    <testcase classname=\"traindiff\" name=\"{}\" time=\"{:.3f}\">\n      {}\n"
      "    </testcase>\n",
      attribute(each.name), each.seconds, body);
}

}  // namespace

TestCase test_case_of(const Report& report, std::string name, double seconds) {
  constexpr std::array kByStatus = {Result::kPassed, Result::kFailed, Result::kError};
  const char* separator = report.headline && report.reason ? ": " : "";
  return {.name = std::move(name),
          .result = kByStatus[exit_status(report.verdict)],
          .verdict = report.verdict,
          .message = headline_of(report) + separator + words_for(report.reason),
          .text = render_text(report, {}),
          .seconds = seconds};
}

std::string render_junit(const std::string& suite, const std::vector<TestCase>& cases) {
  const auto count = [&](Result result) {
    return std::count_if(cases.begin(), cases.end(),
                         [&](const TestCase& each) { return each.result == result; });
  };
  double seconds = 0;
  std::string body;
  for (const TestCase& each : cases) {
    seconds += each.seconds;
    body += case_xml(each);
  }
  const std::string totals =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")", cases.size(),
                  count(Result::kFailed), count(Result::kError), seconds);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"traindiff\" {0}>\n"
      "  <testsuite name=\"{1}\" {0} skipped=\"{2}\">\n{3}  </testsuite>\n</testsuites>\n",
      totals, attribute(suite), count(Result::kSkipped), body);
}

}  // namespace traindiff::render
