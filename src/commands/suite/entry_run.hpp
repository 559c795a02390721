#pragma once

#include "base/progress.hpp"
#include "commands/suite/suite_file.hpp"
#include "result/test_case.hpp"

namespace traindiff::commands {

struct EntryResult {
  TestCase test;

  fs::path log;     // the report, then all that the runs printed
  fs::path report;  // as JSON; empty if none was written
};

// What the entry runs, as a line for a shell, less secrets.
std::string command_line_of(const SuiteEntry& entry);

// Runs the entry as another traindiff, whose reports go into the new `folder`. Whatever goes wrong
// with it is its result. After Ctrl-C it returns early.
EntryResult run_entry(const SuiteEntry& entry, const fs::path& folder, LaunchProgress& progress);

}  // namespace traindiff::commands
