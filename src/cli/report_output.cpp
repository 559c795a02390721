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
#include "launch/pins.hpp"
#include "launch/secrets.hpp"
#include "report/html/html_report.hpp"
#include "report/json_report.hpp"
#include "report/text_report.hpp"

namespace traindiff {
namespace {

constexpr int kGitBisectSkip = 125;

struct Format {
  std::string_view option;
  std::string_view name;
  std::string_view extension;
  std::string_view start;
};

enum FormatNumber : size_t { kJson, kJunit, kHtml };
constexpr std::array<Format, 3> kFormats = {{{"--json", "a JSON", ".json", "{"},
                                             {"--junit", "an XML", ".xml", "<?xml"},
                                             {"--html", "an HTML", ".html", "<!DOCTYPE"}}};

bool holds_another_format(const fs::path& path, const Format& format) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || path.extension() == format.extension) return false;
  std::ifstream file(path);
  std::string start(format.start);
  (file >> std::ws).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start != format.start;
}

void check_file(const fs::path& path, const Format& format) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    throw Error(fmt::format("{} {} is a folder; name a file", format.option, path.string()));
  }
  if (holds_another_format(path, format)) {
    throw Error(fmt::format(
        "{} would overwrite {}, which is not {} file; name another file, or - for standard output",
        format.option, path.string(), format.name));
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
    const std::string option = word->substr(0, word->find('='));
    const auto is_it = [&](const Format& format) { return format.option == option; };
    if (option != "--out" && std::none_of(kFormats.begin(), kFormats.end(), is_it)) {
      kept.push_back(*word);
    } else if (option == *word && word + 1 != words.end()) {
      ++word;
    }
  }
  kept.insert(kept.end(), word, words.end());
  return storable_command_line(kept, current_environment());
}

bool holds_something_else(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  std::string start(4096, '\0');
  start.resize(std::ifstream(path).read(start.data(), std::ssize(start)).gcount());
  const auto has = [&](const char* text) { return start.find(text) != std::string::npos; };
  const bool is_report =
      start.starts_with('<') ? has("traindiff") : has("\"schema\"") && has("\"verdict\"");
  return !start.empty() && !is_report;
}

}  // namespace

void check_json_destination(const fs::path& path) { check_file(path, kFormats[kJson]); }

void ReportOutput::declare(Arguments& arguments) {
  words_ = arguments.words();
  arguments.option("--json", "FILE", paths_[kJson],
                   "Write the report as JSON; - is standard output");
  arguments.option("--junit", "FILE", paths_[kJunit], "Write the report as JUnit XML");
  arguments.option("--html", "FILE", paths_[kHtml], "Write the report as one HTML page");
  arguments.flag("--all", all_, "Show every tensor and sample, not just one screen");
  arguments.flag("--git-bisect", git_bisect_, "Exit with 125 (skip) instead of 2");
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
    throw Error(fmt::format("{} {} is named for something else too; name another file",
                            kFormats[format].option, path));
  }
  if (path != "-") check_file(path, kFormats[format]);
}

int ReportOutput::deliver(const std::function<Report()>& work,
                          const std::vector<TestCase>& cases) const {
  const auto start = std::chrono::steady_clock::now();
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
    if (report.error.empty()) report.error = refusal;
  }
  if (report.error.empty()) {
    if (std::string error = attempt([&] { report = work(); }); !error.empty()) {
      report.error = without_secrets(std::move(error), current_environment());
    }
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  const auto render = [&](size_t format) {
    if (format == kJson) return render_json(report);
    const std::string title = title_of(words_);
    if (format == kHtml) return render_html(report, title, cases);
    return render_junit(
        title, cases.empty() ? std::vector{test_case_of(report, title, time.count())} : cases);
  };
  int status = exit_status(report.verdict);
  const auto write = [&](const std::function<void()>& action) {
    const std::string error = attempt(action);
    if (error.empty()) return;
    std::fputs(fmt::format("traindiff: {}\n", printable(error)).c_str(), stderr);
    status = 2;
  };
  for (const size_t format : formats) {
    write([&, &path = paths_[format]] {
      const std::string text = render(format);
      if (path == "-") return print(stdout, text);
      write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC), text, path);
    });
  }
  std::FILE* stream = report.verdict == Verdict::kError ? stderr : text_stream();
  const int descriptor = ::fileno(stream);
  write([&] {
    print(stream,
          render_text(report, {all_, wants_colour(descriptor), terminal_width(descriptor)}));
  });
  return status == 2 && git_bisect_ ? kGitBisectSkip : status;
}

int report_usage_error(const std::vector<std::string>& words, const std::string& message) {
  ReportOutput output;
  output.words_ = words;
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    for (size_t format = 0; format < kFormats.size(); ++format) {
      const std::string option(kFormats[format].option);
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

}  // namespace traindiff
