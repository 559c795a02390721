#pragma once

#include <array>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "cli/arguments.hpp"
#include "render/junit_report.hpp"
#include "result/report.hpp"

namespace traindiff::cli {

// The options that say where a report goes, shared by every command that makes one.
class ReportOutput {
 public:
  void declare(Arguments& arguments);

  // Checks the destinations, runs `work`, and writes its report, which is an error report if
  // `work` throws. Returns the exit status. Unless `work` fills `cases`, the command is one case.
  int deliver(const std::function<Report()>& work, const std::vector<TestCase>& cases = {}) const;

  // Standard output, unless a report in another format goes there.
  std::FILE* text_stream() const;

  // What to type to run the command again with one more option, and without its destinations.
  std::string command_line_with(const std::string& option) const;

  // Keeps the report from being written over a file that the command itself needs.
  void protect(const std::string& path) { protected_.push_back(path); }

 private:
  friend int report_usage_error(const std::vector<std::string>& words, const std::string& message);

  void check_destination(size_t format) const;

  std::array<std::string, 4> paths_;  // JSON, JUnit, HTML and Markdown
  std::vector<std::string> protected_;
  std::vector<std::string> words_;
  bool all_ = false;
  bool quiet_ = false;
  bool git_bisect_ = false;
};

// Fails before the work, so that an hour of training is not lost to a typo.
void check_json_destination(const fs::path& path);

// Reports a command line that could not be parsed, honouring any destination among its `words`.
int report_usage_error(const std::vector<std::string>& words, const std::string& message);

}  // namespace traindiff::cli
