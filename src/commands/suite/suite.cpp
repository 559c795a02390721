#include "commands/suite/suite.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "commands/suite/entry_run.hpp"
#include "launch/process/interrupt.hpp"

namespace traindiff::commands {
namespace {

using Result = TestCase::Result;
using Cell = ResultTable::Cell;

// "parity" takes "parity/wmt" too.
bool matches(const SuiteEntry& entry, const std::string& pattern) {
  const auto fits = [&](const std::string& text) {
    return text == pattern || ::fnmatch(pattern.c_str(), text.c_str(), FNM_LEADING_DIR) == 0;
  };
  return fits(entry.name) || std::any_of(entry.tags.begin(), entry.tags.end(), fits);
}

void check_pattern(const std::vector<SuiteEntry>& entries, const char* option,
                   const std::string& pattern) {
  std::vector<std::string> words;
  for (const SuiteEntry& entry : entries) {
    if (matches(entry, pattern)) return;
    words.insert(words.end(), {entry.name, entry.name.substr(0, entry.name.find('/'))});
    words.insert(words.end(), entry.tags.begin(), entry.tags.end());
  }
  const std::string nearest = nearest_word(pattern, words);
  throw Error(
      fmt::format("{} {} matches no name or tag; {}", option, shell_quoted(pattern),
                  nearest.empty() ? "--list shows them" : "did you mean '" + nearest + "'?"));
}

std::string folder_name(size_t number, std::string name) {
  constexpr size_t kLongest = 80;
  for (char& c : name) c = std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ? c : '-';
  return fmt::format("{:02}-{}", number, name.substr(0, kLongest));
}

ResultTable table_of(const std::vector<SuiteEntry>& entries,
                     const std::vector<EntryResult>& results) {
  ResultTable table{.key = "entries", .title = "Entries"};
  for (const char* key : {"name", "result", "verdict", "seconds", "first_step", "first_tensor",
                          "cause", "message", "command", "log", "report"}) {
    std::string title = key;
    std::replace(title.begin(), title.end(), '_', ' ');
    table.columns.push_back({key, title});
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const EntryResult& each = results[i];
    const TestCase& test = each.test;
    table.rows.push_back(
        {{test.name, spelling(test.result), verdict_name(test.verdict), test.seconds,
          test.first_step ? Cell(*test.first_step) : Cell(), test.first_tensor, test.cause,
          test.message, command_line_of(entries[i]), each.log.string(), each.report.string()},
         /*brief=*/false});
  }
  return table;
}

void sum_up(Report& report, const std::vector<TestCase>& cases) {
  std::map<Result, std::vector<std::string>> names;
  Facts& facts = report.facts;
  for (const TestCase& test : cases) {
    names[test.result].push_back(test.name);
    facts.compared |= test.verdict != Verdict::kNone;
    // A difference that was expected passes, and is no identity.
    facts.is_close |= test.verdict == Verdict::kClose || test.verdict == Verdict::kDifferent;
  }
  facts.differs = !names[Result::kFailed].empty();
  facts.doubts.add_names<finding::EntriesWithoutVerdict>(names[Result::kError]);
  if (!facts.doubts.empty()) report.reason = facts.doubts.front();
  report.skipped.add_names<finding::EntriesInterrupted>(names[Result::kSkipped]);
  facts.doubts.add(report.skipped);
  report.verdict = facts.compared ? decide(facts) : Verdict::kNone;
  report.headline =
      finding::SuiteTally{names[Result::kPassed].size(), cases.size(), names[Result::kFailed]};
}

bool was_interrupted() {
  try {
    launch::throw_if_interrupted();
    return false;
  } catch (const launch::Interrupted&) {
    return true;
  }
}

}  // namespace

std::vector<SuiteEntry> EntryFilter::apply(const std::vector<SuiteEntry>& entries) const {
  for (const std::string& pattern : only) check_pattern(entries, "--only", pattern);
  for (const std::string& pattern : skip) check_pattern(entries, "--skip", pattern);
  std::vector<SuiteEntry> chosen;
  for (const SuiteEntry& entry : entries) {
    const auto fits = [&](const std::string& pattern) { return matches(entry, pattern); };
    if ((only.empty() || std::any_of(only.begin(), only.end(), fits)) &&
        std::none_of(skip.begin(), skip.end(), fits)) {
      chosen.push_back(entry);
    }
  }
  if (chosen.empty()) throw Error("--skip leaves no entry to run");
  return chosen;
}

void update_baselines(std::vector<SuiteEntry>& entries) {
  // An entry that should differ from a baseline must not become it.
  std::erase_if(entries, [](const SuiteEntry& entry) {
    return !entry.has_option("--baseline") || entry.expect == Verdict::kDifferent;
  });
  if (entries.empty())
    throw Error("--update writes baselines, and no chosen entry has the option 'baseline'");
  for (SuiteEntry& entry : entries) {
    if (!entry.has_option("--update")) entry.options.emplace_back("--update");
  }
}

Report run_suite(const std::vector<SuiteEntry>& entries, const fs::path& folder,
                 const std::function<void(const TestCase&)>& on_result,
                 std::vector<TestCase>& cases) {
  launch::catch_interrupts();
  Report report;
  std::vector<EntryResult> results;
  LaunchProgress progress("entry");
  progress.tally().plan("running the suite", static_cast<int>(entries.size()));
  for (const SuiteEntry& entry : entries) {
    EntryResult result{{.name = entry.name, .message = "the suite was interrupted"}};
    if (!was_interrupted()) {
      progress.tally().know(results.empty()
                                ? ""
                                : fmt::format("{} of {} passed",
                                              results.size() - report.logs.size(), results.size()));
      progress.begin(entry.name);
      result = run_entry(entry, folder / folder_name(results.size() + 1, entry.name), progress);
      progress.end();
      erase_status();
      on_result(result.test);
      if (result.test.result != Result::kPassed) report.logs.push_back(result.log);
    }
    cases.push_back(result.test);
    results.push_back(std::move(result));
  }
  sum_up(report, cases);
  report.tables.push_back(table_of(entries, results));
  report.logs.insert(report.logs.begin(), folder);
  return report;
}

}  // namespace traindiff::commands
