#pragma once

#include <functional>
#include "commands/suite/suite_file.hpp"
#include "result/report.hpp"
#include "result/test_case.hpp"

namespace traindiff::commands {

// Chooses entries by shell patterns for their names or tags.
struct EntryFilter {
  std::vector<std::string> only;  // none means all
  std::vector<std::string> skip;

  // Throws an Error if a pattern matches nothing, or no entry is left.
  std::vector<SuiteEntry> apply(const std::vector<SuiteEntry>& entries) const;
};

// Has the entries that check a baseline write it. Throws an Error if there are none.
void update_baselines(std::vector<SuiteEntry>& entries);

// Runs each entry in turn, whatever became of those before it, and passes its result to
// `on_result`. The entries' logs and reports go below `folder`.
Report run_suite(const std::vector<SuiteEntry>& entries, const fs::path& folder,
                 const std::function<void(const TestCase&)>& on_result,
                 std::vector<TestCase>& cases);

}  // namespace traindiff::commands
