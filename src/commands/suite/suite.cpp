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

namespace traindiff {
namespace {

using Result = TestCase::Result;
using Cell = ResultTable::Cell;

constexpr std::array<std::string_view, 4> kResultNames = {"passed", "failed", "error", "skipped"};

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

std::string gist_of(const EntryResult& result) {
  const TestCase& test = result.test;
  if (test.result == Result::kPassed && test.verdict != "none") return test.verdict;
  if (test.result != Result::kFailed || result.first_tensor.empty() ||
      test.verdict != "different") {
    return test.message;
  }
  return fmt::format("different{} in {}{}",
                     result.first_step ? fmt::format(" from step {}", *result.first_step) : "",
                     result.first_tensor, result.cause.empty() ? "" : " [" + result.cause + "]");
}

void print_line(std::FILE* stream, const EntryResult& result, size_t name_width) {
  constexpr std::array<std::string_view, 4> kColours = {"32", "1;31", "1;33", "2"};
  const auto number = static_cast<size_t>(result.test.result);
  std::string word = fmt::format("{:7}", kResultNames[number]);
  if (wants_colour(::fileno(stream)))
    word = fmt::format("\x1b[{}m{}\x1b[0m", kColours[number], word);
  std::string name = printable(result.test.name);
  name.append(name_width - std::min(name_width, display_width(name)), ' ');
  fmt::print(stream, "{} {} {:6.1f} s  {}\n", word, name, result.test.seconds,
             shortened(printable(gist_of(result)), 160));
  std::fflush(stream);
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
        {{test.name, std::string(kResultNames[static_cast<size_t>(test.result)]), test.verdict,
          test.seconds, each.first_step ? Cell(*each.first_step) : Cell(), each.first_tensor,
          each.cause, test.message, command_line_of(entries[i]), each.log.string(),
          each.report.string()},
         /*brief=*/false});
  }
  return table;
}

void decide(Report& report, const std::vector<TestCase>& cases) {
  std::map<Result, std::vector<std::string>> names;
  for (const TestCase& test : cases) names[test.result].push_back(test.name);
  const bool all_identical = std::all_of(cases.begin(), cases.end(), [](const TestCase& test) {
    return test.verdict == "identical" || test.verdict == "none";
  });
  report.verdict = names.contains(Result::kFailed) ? Verdict::kDifferent
                   : names.contains(Result::kError) || names.contains(Result::kSkipped)
                       ? Verdict::kInconclusive
                   : all_identical ? Verdict::kIdentical
                                   : Verdict::kClose;
  report.headline = fmt::format("{} of {} passed", names[Result::kPassed].size(),
                                counted(cases.size(), "entry", "entries"));
  if (std::all_of(cases.begin(), cases.end(),
                  [](const TestCase& test) { return test.verdict == "none"; })) {
    report.verdict = Verdict::kNone;
  }
  if (!names[Result::kFailed].empty())
    report.headline += "; " + listed(names[Result::kFailed]) + " failed";
  if (!names[Result::kError].empty())
    report.error = listed(names[Result::kError]) + " gave no verdict";
  if (!names[Result::kSkipped].empty()) {
    report.skipped.push_back(listed(names[Result::kSkipped]) + ", after the interruption");
  }
}

bool was_interrupted() {
  try {
    throw_if_interrupted();
    return false;
  } catch (const Interrupted&) {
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
    return !entry.has_option("--baseline") || entry.expect == "different";
  });
  if (entries.empty())
    throw Error("--update writes baselines, and no chosen entry has the option 'baseline'");
  for (SuiteEntry& entry : entries) {
    if (!entry.has_option("--update")) entry.options.emplace_back("--update");
  }
}

Report run_suite(const std::vector<SuiteEntry>& entries, const fs::path& folder, std::FILE* summary,
                 std::vector<TestCase>& cases) {
  constexpr size_t kWidestName = 48;
  catch_interrupts();
  size_t name_width = 0;
  for (const SuiteEntry& entry : entries)
    name_width = std::max(name_width, display_width(entry.name));
  Report report;
  std::vector<EntryResult> results;
  for (const SuiteEntry& entry : entries) {
    EntryResult result{{.name = entry.name, .message = "the suite was interrupted"}};
    if (!was_interrupted()) {
      result = run_entry(entry, folder / folder_name(results.size() + 1, entry.name));
      print_line(summary, result, std::min(name_width, kWidestName));
      if (result.test.result != Result::kPassed) report.logs.push_back(result.log);
    }
    cases.push_back(result.test);
    results.push_back(std::move(result));
  }
  std::fputc('\n', summary);
  decide(report, cases);
  report.tables.push_back(table_of(entries, results));
  report.logs.insert(report.logs.begin(), folder);
  return report;
}

}  // namespace traindiff
