#include "cli/report_output.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "launch/settings/secrets.hpp"
#include "launch/settings/setup.hpp"
#include "render/html/html_report.hpp"
#include "render/json_report.hpp"
#include "render/markdown_report.hpp"
#include "render/text_report.hpp"

namespace traindiff::cli {
namespace {

constexpr int kGitBisectSkip = 125;

enum FormatNumber : size_t { kJson, kJunit, kHtml, kMarkdown };
constexpr std::array<std::string_view, 4> kOptions = {"--json", "--junit", "--html", "--markdown"};

// How every release has begun its reports; a line break of another system changes nothing.
bool starts_as_report(const std::string& text) {
  if (text.starts_with(render::kMarkdownStart)) return true;
  std::string start = text;
  std::erase_if(start, [](char c) { return c == ' ' || c == '\n' || c == '\r'; });
  const auto has = [&](const char* part) { return start.find(part) != std::string::npos; };
  if (start.starts_with(R"({"schema":1,"verdict":)"))
    return has(R"(,"headline":)") && has(R"(,"profile":)") && has(R"(,"launches":)");
  if (start.starts_with(R"({"schema":1,"digest":)")) return has(R"(,"checkpoints":[)");
  if (start.starts_with("<?xml")) return has(R"(?><testsuitesname="traindiff"tests=)");
  return start.starts_with("<!DOCTYPEhtml>") &&
         has("default-src'none';style-src'unsafe-inline';") && has("traindiff");
}

// An empty file, as mktemp makes, holds nothing to lose.
bool holds_something_else(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored) || fs::is_empty(path, ignored))
    return false;
  std::string start(64U << 10U, '\0');
  start.resize(std::ifstream(path).read(start.data(), std::ssize(start)).gcount());
  return !starts_as_report(start);
}

// GitHub shows all that the commands of a step have added to this file.
bool is_job_summary(const fs::path& path, std::string_view option) {
  const char* summary = std::getenv("GITHUB_STEP_SUMMARY");
  return option == kOptions[kMarkdown] && summary != nullptr && path == summary;
}

void check_file(const fs::path& path, std::string_view option) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    throw Error(fmt::format("{} {} is a folder; name a file", option, path.string()));
  }
  // With standard output sent to a file, /dev/stdout is one, and holds what came before.
  if (!path.string().starts_with("/dev/std") && !path.string().starts_with("/dev/fd/") &&
      !is_job_summary(path, option) && holds_something_else(path)) {
    throw Error(
        fmt::format("{} would overwrite {}, which is not a traindiff report; name another file, or "
                    "- for standard output",
                    option, path.string()));
  }
  const fs::path target = fs::exists(path, ignored) ? path : fs::absolute(path).parent_path();
  if (::access(target.c_str(), W_OK) != 0) throw_system_error("write " + path.string());
}

bool is_same_place(const std::string& left, const std::string& right) {
  if (left.empty() || right.empty() || left == "/dev/null") return false;
  std::error_code error;
  const bool same = fs::weakly_canonical(fs::absolute(left), error) ==
                    fs::weakly_canonical(fs::absolute(right), error);
  return same && !error;
}

void print(std::FILE* stream, const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) {
    throw_system_error("write the report");
  }
}

// The command line without its destinations, so that a test keeps its name from job to job.
std::string title_of(const std::vector<std::string>& words) {
  std::vector<std::string> kept = {"traindiff"};
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    if (*word == "--quiet") continue;
    const std::string option = word->substr(0, word->find('='));
    if (option != "--out" && std::count(kOptions.begin(), kOptions.end(), option) == 0) {
      kept.push_back(*word);
    } else if (option == *word && word + 1 != words.end()) {
      ++word;
    }
  }
  kept.insert(kept.end(), word, words.end());
  return launch::storable_command_line(kept, launch::current_environment());
}

// A value that was saved, or a setting, can be a secret of the environment under any name.
void hide_secrets(Report& report) {
  const launch::SecretValues secrets(launch::current_environment());
  for (ScalarRow& row : report.scalars) {
    for (std::string* text : {&row.a, &row.b}) *text = secrets.hide(*text);
  }
}

}  // namespace

void check_json_destination(const fs::path& path) { check_file(path, kOptions[kJson]); }

void ReportOutput::declare(Arguments& arguments) {
  words_ = arguments.words();
  arguments.option("--json", "FILE", paths_[kJson],
                   "Write the report as JSON; - is standard output");
  arguments.option("--junit", "FILE", paths_[kJunit], "Write the report as JUnit XML");
  arguments.option("--html", "FILE", paths_[kHtml], "Write the report as one HTML page");
  arguments.option("--markdown", "FILE", paths_[kMarkdown],
                   "Write a summary for a pull request or a job's page");
  arguments.flag("--all", all_, "Show every tensor and sample, not just one screen");
  arguments.flag("--quiet", quiet_, "Show no progress on standard error");
  arguments.flag("--git-bisect", git_bisect_,
                 "Exit with 125 instead of 2, so that `git bisect run` skips the commit");
}

std::string ReportOutput::command_line_with(const std::string& option) const {
  std::vector<std::string> words = words_;
  words.insert(words.begin() + 1, option);
  return title_of(words);
}

std::FILE* ReportOutput::text_stream() const {
  return std::count(paths_.begin(), paths_.end(), "-") > 0 ? stderr : stdout;
}

void ReportOutput::check_destination(size_t format) const {
  const std::string& path = paths_[format];
  std::vector<std::string> taken = protected_;
  taken.insert(taken.end(), paths_.begin(), paths_.begin() + format);
  for (const std::string& other : taken) {
    if (!is_same_place(path, other)) continue;
    throw Error(fmt::format("{} {} is also used by another argument; name another file",
                            kOptions[format], path));
  }
  if (path != "-") check_file(path, kOptions[format]);
}

int ReportOutput::deliver(const std::function<Report()>& work,
                          const std::vector<TestCase>& cases) const {
  const auto start = std::chrono::steady_clock::now();
  if (quiet_) silence_progress();
  Report report;
  const auto attempt = [](const std::function<void()>& action) -> std::string {
    try {
      action();
      return "";
    } catch (const std::exception& error) {
      return error.what();
    }
  };
  std::vector<size_t> formats;
  for (size_t format = 0; format < paths_.size(); ++format) {
    if (paths_[format].empty()) continue;
    const std::string refusal = attempt([&] { check_destination(format); });
    if (refusal.empty()) formats.push_back(format);
    if (!refusal.empty() && !report.reason) report.reason = finding::Quoted{refusal};
  }
  if (!report.reason) {
    if (std::string error = attempt([&] { report = work(); }); !error.empty()) {
      report.reason =
          finding::Quoted{launch::without_secrets(error, launch::current_environment())};
    }
  }
  hide_secrets(report);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  const auto rendered = [&](size_t format) {
    if (format == kJson) return render::render_json(report);
    const std::string title = title_of(words_);
    if (format == kHtml) return render::render_html(report, title, cases);
    if (format == kMarkdown) return render::render_markdown(report, title, cases);
    return render::render_junit(
        title,
        cases.empty() ? std::vector{render::test_case_of(report, title, time.count())} : cases);
  };
  int status = exit_status(report.verdict);
  const auto write = [&](const std::function<void()>& action) {
    const std::string error = attempt(action);
    if (error.empty()) return;
    tell(error);
    status = 2;
  };
  for (const size_t format : formats) {
    write([&, &path = paths_[format]] {
      const std::string text = rendered(format);
      if (path == "-") return print(stdout, text);
      check_file(path, kOptions[format]);  // The command may have made a file of that name.
      const bool appends = is_job_summary(path, kOptions[format]);
      write_all(open_file(path, O_WRONLY | O_CREAT | (appends ? O_APPEND : O_TRUNC)),
                appends ? "\n" + text : text, path);
    });
  }
  std::FILE* stream = report.verdict == Verdict::kError ? stderr : text_stream();
  const int descriptor = ::fileno(stream);
  write([&] {
    print(stream,
          render::render_text(report, {all_, wants_colour(descriptor), terminal_width(descriptor),
                                       ::isatty(descriptor) != 0}));
  });
  return status == 2 && git_bisect_ ? kGitBisectSkip : status;
}

int report_usage_error(const std::vector<std::string>& words, const std::string& message) {
  ReportOutput output;
  output.words_ = words;
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    for (size_t format = 0; format < kOptions.size(); ++format) {
      const std::string option(kOptions[format]);
      if (words[i] == option && i + 1 < words.size() && !words[i + 1].starts_with("--")) {
        output.paths_[format] = words[i + 1];
      }
      if (words[i].starts_with(option + "=")) {
        output.paths_[format] = words[i].substr(option.size() + 1);
      }
    }
    output.git_bisect_ |= words[i] == "--git-bisect";
  }
  // The words that were not understood may be the training's own, as in `train.py --json FILE`.
  for (std::string& path : output.paths_) {
    if (path != "-" && holds_something_else(path)) path.clear();
  }
  return output.deliver([&]() -> Report { throw Error(message); });
}

}  // namespace traindiff::cli
