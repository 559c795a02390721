#include "render/suite_line.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace traindiff::render {
namespace {

using Result = TestCase::Result;

std::string gist_of(const TestCase& test) {
  if (test.result == Result::kPassed && test.verdict != Verdict::kNone)
    return verdict_name(test.verdict);
  if (test.result != Result::kFailed || test.first_tensor.empty() ||
      test.verdict != Verdict::kDifferent)
    return test.message;
  return fmt::format("different{} in {}{}",
                     test.first_step ? fmt::format(" from step {}", *test.first_step) : "",
                     test.first_tensor, test.cause.empty() ? "" : " [" + test.cause + "]");
}

}  // namespace

std::string render_suite_line(const TestCase& test, size_t name_width, bool colour) {
  constexpr size_t kWidestName = 48;
  constexpr std::array<std::string_view, 4> kColours = {"32", "1;31", "1;33", "2"};
  std::string word = fmt::format("{:7}", spelling(test.result));
  if (colour)
    word = fmt::format("\x1b[{}m{}\x1b[0m", kColours[static_cast<size_t>(test.result)], word);
  std::string name = printable(test.name);
  name_width = std::min(name_width, kWidestName);
  name.append(name_width - std::min(name_width, display_width(name)), ' ');
  return fmt::format("{} {} {:6.1f} s  {}\n", word, name, test.seconds,
                     shortened(printable(gist_of(test)), 160));
}

}  // namespace traindiff::render
