#include "packages/trial_environment.hpp"

#include <fmt/core.h>

#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "packages/tool.hpp"

namespace traindiff::packages {
namespace {

constexpr std::string_view kShellStart =
    "#!/bin/sh\n'"
    "''exec' ";
constexpr std::string_view kShellEnd =
    "\n' '"
    "''\n";

void mirror(const fs::directory_entry& source, const fs::path& copy) {
  std::error_code ignored;  // Of two entries for one place, the first stays.
  if (source.is_symlink(ignored) || !source.is_directory(ignored))
    return fs::create_symlink(source.path(), copy, ignored);
  fs::create_directory(copy, ignored);
  for (const auto& entry : fs::directory_iterator(source.path(), ignored))
    mirror(entry, copy / entry.path().filename());
}

fs::path bytecode_of(const fs::path& module, const Python& python) {
  return module.parent_path() / "__pycache__" /
         fmt::format("{}.{}.pyc", module.stem().string(), python.cache_tag);
}

}  // namespace

void TrialEnvironment::make_for(const Python& python) {
  fs::remove_all(prefix_);
  const ToolResult result =
      run_tool({python.base, "-I", "-B", "-m", "venv", "--without-pip", prefix_},
               launch::current_environment());
  if (!result.succeeded)
    throw Error(fmt::format("{} could not make a virtual environment: {}", python.base.string(),
                            result.complaint()));
  site_ = fs::directory_iterator(prefix_ / "lib")->path() / "site-packages";
  if (!python.is_of_conda()) return;
  // conda's packages find their native libraries by a relative path.
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(python.prefix / "lib", ignored))
    fs::create_symlink(entry.path(), prefix_ / "lib" / entry.path().filename(), ignored);
}

// A script's first line names the Python that it was installed for.
void TrialEnvironment::mirror_script(const fs::path& source, const fs::path& copy) const {
  constexpr std::streamsize kEnough = 1024;
  std::string start(kEnough, '\0');
  start.resize(std::ifstream(source).read(start.data(), kEnough).gcount());
  const bool is_through_shell = start.starts_with(kShellStart);
  const std::string_view ending = is_through_shell ? kShellEnd : "\n";
  const size_t end = start.find(ending);
  if (!start.starts_with("#!") || end == std::string::npos || start.find("python") > end)
    return mirror(fs::directory_entry(source), copy);
  const std::string python = shell_quoted((prefix_ / "bin" / "python").string());
  constexpr size_t kLongestFirstLine = 125;
  const std::string first =
      python.starts_with('/') && python.size() < kLongestFirstLine
          ? "#!" + python + "\n"
          : fmt::format(R"({}{} "$0" "$@"{})", kShellStart, python, kShellEnd);
  std::ofstream(copy) << first << read_file(source).substr(end + ending.size());
  fs::permissions(copy, fs::perms::owner_all);
}

const fs::path& TrialEnvironment::mirror_of(const Distribution& package) {
  const auto [known, is_new] =
      mirrored_.try_emplace(&package, mirrors_ / std::to_string(mirrored_.size()));
  const fs::path& root = known->second;
  if (!is_new) return root;
  for (const Distribution::Entry& entry : package.entries) {
    const fs::path copy = root / (entry.is_in_site ? "site" : "prefix") / entry.place;
    fs::create_directories(copy.parent_path());
    if (!entry.is_in_site && entry.place.parent_path() == "bin") {
      mirror_script(entry.source, copy);
    } else {
      mirror(fs::directory_entry(entry.source), copy);
    }
  }
  return root;
}

// Folders that several packages share are merged. Of a file that several have, the first stays.
void TrialEnvironment::move_in(const fs::path& from, const fs::path& to) {
  std::error_code ignored;
  const std::vector<fs::directory_entry> entries(fs::directory_iterator(from, ignored), {});
  for (const fs::directory_entry& entry : entries) {
    const fs::path place = to / entry.path().filename();
    const fs::file_status there = fs::symlink_status(place);
    if (!fs::exists(there)) {
      fs::rename(entry.path(), place);
      moves_.push_back({entry.path(), place});
    } else if (fs::is_directory(there) && !entry.is_symlink()) {
      move_in(entry.path(), place);
    }
  }
}

void TrialEnvironment::move_all_out() {
  for (; !moves_.empty(); moves_.pop_back()) {
    const auto& [from, to] = moves_.back();
    fs::rename(to, from);
    // Python would take it for that of another release with the same size and time.
    if (to.extension() == ".py") fs::remove(bytecode_of(to, *held_.python));
  }
}

void TrialEnvironment::hold(const Selection& selection) {
  if (selection == held_) return;
  move_all_out();
  if (selection.python != held_.python) make_for(*selection.python);
  held_ = selection;
  for (const auto& [name, package] : selection.packages) {
    move_in(mirror_of(*package) / "site", site_);
    move_in(mirror_of(*package) / "prefix", prefix_);
  }
}

void activate(const fs::path& prefix, const Python& python, Settings& environment) {
  // Last come the programs that no package has installed.
  environment["PATH"] = fmt::format("{}:{}:{}", (prefix / "bin").string(), environment["PATH"],
                                    (python.prefix / "bin").string());
  environment["VIRTUAL_ENV"] = environment["UV_PROJECT_ENVIRONMENT"] = prefix;
  environment["UV_NO_SYNC"] = "1";
}

}  // namespace traindiff::packages
