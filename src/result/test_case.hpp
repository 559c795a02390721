#pragma once

#include <optional>
#include <string>

#include "protocol/fields.hpp"
#include "result/verdict.hpp"

namespace traindiff::inline result {

// One check among those of a suite; or a whole command.
struct TestCase {
  enum class Result : uint8_t { kPassed, kFailed, kError, kSkipped };
  friend constexpr auto spellings(Result) {
    return std::array{"passed", "failed", "error", "skipped"};
  }

  std::string name;
  Result result = Result::kSkipped;
  std::optional<Verdict> verdict;  // absent if it did not run
  std::string message;             // one line
  std::string text;                // its report
  double seconds = 0;
  std::optional<int64_t> first_step;
  std::string first_tensor;
  std::string cause;  // the id of the likeliest
};

// "none" for a command that compares nothing, and "" for one that did not run.
constexpr const char* verdict_name(const std::optional<Verdict>& verdict) {
  return !verdict ? "" : verdict == Verdict::kNone ? "none" : spelling(*verdict);
}

}  // namespace traindiff::inline result
