#include "workspace/folder_survey.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace traindiff::workspace {
namespace {

constexpr size_t kMostKeptFiles = 20'000;
constexpr int64_t kMostCopiedBytes = int64_t{256} << 20U;

bool is_explained(fs::path path, const std::set<fs::path>& explained) {
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (explained.contains(path)) return true;
  }
  return false;
}

}  // namespace

FolderSurvey::FolderSurvey(fs::path store, std::vector<fs::path> excluded)
    : store_(std::move(store)), excluded_(std::move(excluded)), before_(list()) {
  if (!store_.empty()) keep_old_selves();
  // File times move in ticks of up to 10 ms, and a rewrite within one would look like none.
  std::this_thread::sleep_for(std::chrono::milliseconds(11));
}

std::map<fs::path, FileStatus> FolderSurvey::list() const {
  std::map<fs::path, FileStatus> files;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(fs::current_path(), fs::directory_options::skip_permission_denied, error),
       end;
       entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.filename() == ".git" || path.filename() == "site-packages" ||
        std::count(excluded_.begin(), excluded_.end(), path) > 0) {
      entry.disable_recursion_pending();
    } else if (const FileStatus status = status_of(path); status.is_file()) {
      files.emplace(path, status);
    }
  }
  return files;
}

// The newest first, since a training seldom rewrites its oldest inputs. A second name costs no
// space, and saves a file from being removed or replaced, though not from being rewritten.
void FolderSurvey::keep_old_selves() {
  std::multimap<int64_t, const fs::path*, std::greater<>> newest_first;
  for (const auto& [path, status] : before_) newest_first.emplace(status.stamp.modified_ns, &path);
  fs::create_directories(store_);
  int64_t copied = 0;
  for (const auto& [time, path] : newest_first) {
    if (old_selves_.size() == kMostKeptFiles) break;
    const fs::path kept = store_ / std::to_string(old_selves_.size());
    const int64_t size = before_.at(*path).stamp.size;
    std::error_code error;
    if (copied + size <= kMostCopiedBytes && fs::copy_file(*path, kept, error)) {
      copied += size;
    } else {
      fs::remove(kept, error);
      fs::create_hard_link(*path, kept, error);
    }
    if (!error) old_selves_.emplace(*path, kept);
  }
}

std::vector<FolderSurvey::Change> FolderSurvey::changes_beside(
    const std::set<fs::path>& explained) const {
  const std::map<fs::path, FileStatus> after = list();
  std::vector<Change> changes;
  for (const auto& [path, old] : before_) {
    const auto now = after.find(path);
    const bool is_there = now != after.end();
    if (is_there && now->second.identity == old.identity && now->second.stamp == old.stamp)
      continue;
    Change& change = changes.emplace_back(Change{path, true, is_there});
    const auto kept = old_selves_.find(path);
    if (kept == old_selves_.end()) continue;
    const FileStatus copy = status_of(kept->second);
    if (copy.identity != old.identity || copy.stamp == old.stamp) change.old_self = kept->second;
  }
  for (const auto& [path, status] : after) {
    if (!before_.contains(path)) changes.push_back({path, false, true});
  }
  std::erase_if(changes,
                [&](const Change& change) { return is_explained(change.path, explained); });
  return changes;
}

}  // namespace traindiff::workspace
