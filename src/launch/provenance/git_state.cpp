#include "launch/provenance/git_state.hpp"

#include "base/text.hpp"
#include "launch/process/process.hpp"
#include "launch/settings/setup.hpp"

namespace traindiff::launch {
namespace {

bool is_in_repository() {
  std::error_code ignored;
  for (fs::path folder = fs::current_path(ignored);; folder = folder.parent_path()) {
    if (fs::exists(folder / ".git", ignored)) return true;
    if (!folder.has_relative_path()) return false;
  }
}

// The lines of `git status`, or nothing where git is missing, refuses or takes too long.
std::vector<std::string> status_lines(const fs::path& output) {
  try {
    Process git({.command = {"git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c",
                             "core.quotePath=false", "-c", "status.relativePaths=false", "status",
                             "--porcelain=v2", "--branch", "--no-renames", "--untracked-files=no"},
                 .environment = current_environment(),
                 .output = output});
    const std::optional<Outcome> outcome = git.wait_for(std::chrono::seconds(10));
    if (outcome && !outcome->failed()) return split(read_file(output), '\n');
  } catch (const Error&) {
    return {};
  }
  return {};
}

Settings ask_git(const fs::path& scratch) {
  constexpr std::string_view kCommit = "# branch.oid ";
  if (!is_in_repository()) return {};
  Settings state = {{"git commit", "unknown"}};
  std::vector<std::string> changed;
  for (const std::string& line : status_lines(scratch / "git-status")) {
    if (line.starts_with(kCommit)) state["git commit"] = line.substr(kCommit.size());
    // A changed file has eight fields before its path, and one in conflict has ten.
    const size_t fields = line.starts_with("1 ") ? 8 : line.starts_with("u ") ? 10 : 0;
    const std::vector<std::string> words = split(line, ' ');
    if (fields > 0 && words.size() > fields) {
      changed.push_back(joined({words.begin() + static_cast<long>(fields), words.end()}, " "));
    }
  }
  if (state["git commit"] != "unknown") {
    state["git changes"] = changed.empty() ? "none" : "dirty: " + listed(changed, 5);
  }
  return state;
}

}  // namespace

const Settings& git_state(const fs::path& scratch) {
  static const Settings kState = ask_git(scratch);
  return kState;
}

}  // namespace traindiff::launch
