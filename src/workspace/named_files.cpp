#include "workspace/named_files.hpp"

#include <fnmatch.h>
#include <sys/stat.h>

#include <set>
#include <span>
#include <thread>

#include "base/text.hpp"
#include "workspace/launch_journal.hpp"

namespace traindiff::workspace {
namespace {

// Like glob(3), with "**" for any depth of folders.
void expand(const fs::path& folder, std::span<const std::string> parts, std::set<fs::path>& found) {
  std::error_code ignored;
  if (parts.empty()) {
    if (fs::exists(folder, ignored)) found.insert(folder.lexically_normal());
    return;
  }
  const std::string& part = parts.front();
  if (part == "**") {
    expand(folder, parts.subspan(1), found);
  } else if (fs::exists(folder / part, ignored)) {
    expand(folder / part, parts.subspan(1), found);
  }
  if (part.find_first_of("*?[") == std::string::npos) return;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (::fnmatch(part.c_str(), entry.path().filename().c_str(), FNM_PERIOD) != 0) continue;
    if (part != "**") {
      expand(entry.path(), parts.subspan(1), found);
    } else if (fs::is_directory(entry.symlink_status())) {
      expand(entry.path(), parts, found);
    }
  }
}

std::set<fs::path> matches_of(const std::string& pattern) {
  std::vector<std::string> parts = split(pattern, '/');
  std::erase(parts, "");
  std::set<fs::path> matches;
  if (!parts.empty()) expand(pattern.starts_with('/') ? "/" : ".", parts, matches);
  return matches;
}

// In nanoseconds, or -1 for no file. Unlike the modification time, no program can set it.
int64_t change_time(const fs::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) return -1;
  return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
}

}  // namespace

NamedFiles::NamedFiles(std::vector<std::string> patterns, fs::path workspace)
    : patterns_(std::move(patterns)), workspace_(std::move(workspace)) {
  for (const std::string& pattern : patterns_) {
    for (const fs::path& match : matches_of(pattern)) {
      for (const fs::path& file : files_at(match)) changed_before_[file] = change_time(file);
    }
  }
  // File times move in ticks of up to 10 ms, and a rewrite within one would look like none.
  if (!changed_before_.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(11));
}

// By the paths that the ledger has for them.
std::vector<fs::path> NamedFiles::files_at(const fs::path& path) const {
  std::error_code ignored;
  std::vector<fs::path> files = {fs::canonical(path, ignored)};
  for (const auto& entry : fs::recursive_directory_iterator(path, ignored))
    files.push_back(fs::canonical(entry.path(), ignored));
  std::erase_if(files, [&](const fs::path& file) {
    return !fs::is_regular_file(file, ignored) || is_within(file, workspace_);
  });
  return files;
}

NamedFiles::Matches NamedFiles::find() const {
  Matches matches;
  for (const std::string& pattern : patterns_) {
    bool matched = false;
    for (const fs::path& match : matches_of(pattern)) {
      std::vector<fs::path>& written = matches.written.emplace_back();
      for (const fs::path& file : files_at(match)) {
        const auto before = changed_before_.find(file);
        const bool is_fresh =
            before == changed_before_.end() || before->second != change_time(file);
        (is_fresh ? written : matches.stale).push_back(file);
      }
      matched |= !written.empty();
    }
    if (!matched) matches.unmatched.push_back(pattern);
  }
  return matches;
}

}  // namespace traindiff::workspace
