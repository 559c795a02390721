#include "commands/suite/entry_run.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <chrono>
#include <fstream>

#include "base/text.hpp"
#include "base/working_folder.hpp"
#include "formats/support/json.hpp"
#include "launch/process/interrupt.hpp"
#include "launch/process/process.hpp"
#include "launch/settings/secrets.hpp"
#include "launch/settings/setup.hpp"
#include "result/report.hpp"
#include "tensor/file.hpp"

namespace traindiff::commands {
namespace {

using CommandLine = std::vector<std::string>;
using Result = TestCase::Result;
using Clock = std::chrono::steady_clock;

Settings environment_of(const SuiteEntry& entry) {
  Settings environment = entry.environment;
  environment.merge(launch::current_environment());
  environment["PWD"] = fs::weakly_canonical(entry.directory);
  return environment;
}

CommandLine words_of(const std::string& program, const SuiteEntry& entry,
                     const CommandLine& destinations) {
  CommandLine words = {program, entry.command};
  for (const CommandLine& part : {destinations, entry.options, CommandLine{"--"}, entry.operands}) {
    words.insert(words.end(), part.begin(), part.end());
  }
  return words;
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Outcome launch(const SuiteEntry& entry, const EntryResult& result, LaunchProgress& progress) {
  CommandLine destinations = {"--quiet", "--json", result.report};
  if (!entry.has_option("--html")) {
    destinations.insert(destinations.end(),
                        {"--html", result.report.parent_path() / "report.html"});
  }
  // Read once: after an upgrade, the link names a deleted file.
  static const fs::path program = fs::read_symlink("/proc/self/exe");
  const launch::ProcessSpec spec{
      .command = words_of(program, entry, destinations),
      .environment = environment_of(entry),
      .time_to_clean_up = std::chrono::minutes(10),  // It has files to put back.
      .output = result.log};
  const WorkingFolder folder(entry.directory);
  const Clock::time_point start = Clock::now();
  launch::Process process(spec);

  while (true) {
    if (const auto outcome = process.wait_for(std::chrono::milliseconds(100))) return *outcome;
    launch::throw_if_interrupted();
    if (entry.timeout && seconds_since(start) >= *entry.timeout) {
      process.terminate();
      return {.timed_out = true};
    }
    progress.tick();
  }
}

// "" for null.
std::string text_at(const formats::Json& object, std::string_view name) {
  const formats::Json* member =
      object.type == formats::Json::Type::kObject ? object.find(name) : nullptr;
  return member != nullptr && member->type == formats::Json::Type::kString ? member->text : "";
}

// Returns the logs of the runs.
CommandLine read_report(EntryResult& result) {
  const formats::Json report = formats::parse_json(*open_source(result.report));
  CommandLine sentences = {text_at(report, "headline"), text_at(report, "error")};
  std::erase(sentences, "");
  result.test.verdict = spelled<Verdict>(text_at(report, "verdict"));
  result.test.message = joined(sentences, ": ");
  if (const formats::Json& first = report["first_divergence"];
      first.type == formats::Json::Type::kObject) {
    if (first["step"].type == formats::Json::Type::kInteger)
      result.test.first_step = first["step"].integer();
    result.test.first_tensor = text_at(first, "name");
  }
  if (const auto& causes = report["causes"].array(); !causes.empty())
    result.test.cause = text_at(causes[0], "id");
  CommandLine logs;
  for (const formats::Json& log : report["logs"].array()) logs.push_back(log.string());
  return logs;
}

// The recordings are pruned in time, and a CI job keeps only the suite's folder.
void append_outputs(const SuiteEntry& entry, const fs::path& log, const CommandLine& outputs) {
  constexpr size_t kBlockBytes = 1U << 20U;
  const FileDescriptor file = open_file(log, O_WRONLY | O_APPEND);
  Settings secrets = launch::with_secrets_of(entry.operands, environment_of(entry));
  for (const std::string& word : entry.options) {
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      secrets[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }
  for (const std::string& path : outputs) {
    std::ifstream output(path);
    std::string block = fmt::format("\n==> {} <==\n", path);
    for (std::string line; std::getline(output, line);) {
      block += line + '\n';
      if (block.size() > kBlockBytes)
        write_all(file, launch::without_secrets(std::exchange(block, ""), secrets), log);
    }
    write_all(file, launch::without_secrets(block, secrets), log);
  }
}

void judge(const SuiteEntry& entry, TestCase& test) {
  const bool agrees = exit_status(*test.verdict) == 0;
  if (exit_status(*test.verdict) == 2) {
    test.result = Result::kError;
  } else if (!entry.expect || entry.expect == Verdict::kClose ? agrees
                                                              : entry.expect == test.verdict) {
    test.result = Result::kPassed;
  } else {
    test.result = Result::kFailed;
    if (entry.expect)
      test.message = fmt::format("expected {}, but {}", spelling(*entry.expect), test.message);
  }
}

}  // namespace

std::string command_line_of(const SuiteEntry& entry) {
  return launch::storable_command_line(words_of("traindiff", entry, {}), environment_of(entry));
}

EntryResult run_entry(const SuiteEntry& entry, const fs::path& folder, LaunchProgress& progress) {
  EntryResult result{
      .test = {.name = entry.name}, .log = folder / "log.txt", .report = folder / "report.json"};
  TestCase& test = result.test;
  const Clock::time_point start = Clock::now();
  try {
    fs::create_directories(folder);
    write_file_atomically(result.log, "$ " + command_line_of(entry) + "\n");
    const Outcome outcome = launch(entry, result, progress);
    test.text = read_file(result.log);
    if (fs::exists(result.report)) append_outputs(entry, result.log, read_report(result));
    if (outcome.timed_out) throw Error(fmt::format("it timed out after {:g} s", *entry.timeout));
    const bool is_trouble = outcome.signal != 0 || outcome.exit_code > 1;
    if (!test.verdict || (is_trouble && exit_status(*test.verdict) != 2)) {
      throw Error("traindiff " + outcome.description());
    }
  } catch (const std::exception& error) {
    test.verdict = Verdict::kError;
    test.message = error.what();
    std::ofstream(result.log, std::ios::app) << "\nsuite: " << test.message << '\n';
  }
  if (std::error_code ignored; !fs::exists(result.report, ignored)) result.report.clear();
  test.seconds = seconds_since(start);
  judge(entry, test);
  return result;
}

}  // namespace traindiff::commands
