#include "diagnose/leftovers.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "launch/workspace.hpp"

namespace traindiff {
namespace {

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

// Downloads and compiled kernels are slow to make again, and other programs share them.
bool is_library_cache(const fs::path& path) {
  return !is_within(path, fs::current_path()) &&
         (is_within(path, cache_folder().parent_path()) ||
          path.string().find("cache/") != std::string::npos ||
          path.string().find("/torchinductor_") != std::string::npos);
}

}  // namespace

void Leftovers::learn_from(const Recording& run) {
  std::error_code ignored;
  std::set<fs::path> found;
  for (const Note* read : run.notes("read")) {
    if (read->integer("changed") < run.manifest().started_ns) found.insert((*read)["path"]);
  }
  for (const Note* write : run.notes("write")) {
    const fs::path path = (*write)["path"];
    if (write->integer("changed") != -1) {
      if (write->integer("changed") < run.manifest().started_ns) found.insert(path);
    } else if (!found.contains(path) && !there_before_.contains(path) &&
               fs::exists(path, ignored) && !is_library_cache(path)) {
      created_.insert(path);
    }
  }
  // What was there before any run made it stays the user's, even if a run removes and rewrites it.
  for (const fs::path& path : found) {
    if (!created_.contains(path)) there_before_.insert(path);
  }
}

// A folder stays if it holds anything that no run was seen to make: it may be another job's.
std::set<fs::path> Leftovers::movable() const {
  std::set<fs::path> paths = created_;
  std::erase_if(paths, [&](const fs::path& path) {
    std::error_code ignored;
    if (!fs::is_directory(fs::symlink_status(path, ignored))) return false;
    const fs::recursive_directory_iterator inside(path, ignored);
    return std::any_of(begin(inside), end(inside),
                       [&](const auto& entry) { return !created_.contains(entry.path()); });
  });
  return paths;
}

void Leftovers::set_aside() { store_.move_away(movable(), overflow_); }

Recording Leftovers::run_afresh(Trials& trials, const RunRequest& request) {
  set_aside();
  Recording run = trials.run(request);
  learn_from(run);
  return run;
}

void Leftovers::move_out_all_but(const std::set<fs::path>& earlier) {
  for (const fs::path& path : movable()) {
    if (!earlier.contains(path)) keep_later_version(path, overflow_);
  }
}

std::vector<std::string> files_handed_on(const Recording& first, const Recording& later) {
  Leftovers leftovers({});
  leftovers.learn_from(first);
  std::vector<std::string> names;
  for (const Note* read : later.notes("read")) {
    const fs::path path = (*read)["path"];
    if (leftovers.paths().contains(path) &&
        read->integer("changed") < later.manifest().started_ns) {
      add_once(names, path.lexically_proximate(later.manifest().directory));
    }
  }
  return names;
}

}  // namespace traindiff
