#include "workspace/workspace.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <set>

#include "base/error.hpp"
#include "workspace/disk.hpp"

namespace traindiff::workspace {
namespace {

constexpr size_t kCacheEntries = 100;
constexpr size_t kEntriesWithLogs = 10;  // that are kept however large, since reports name them

// Values go first, and a whole entry only if its logs too are more than the cache should hold.
void prune(const fs::path& runs) {
  std::set<fs::path, std::greater<>> newest_first;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(runs, ignored)) newest_first.insert(entry.path());
  uint64_t bytes = 0;
  size_t entries = 0;
  for (const fs::path& folder : newest_first) {
    uint64_t size = bytes_below(folder);
    if (++entries > kCacheEntries || bytes + size > kUsualDisk) {
      const FileDescriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
      if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) continue;
      remove_values_of_runs(folder);
      size = bytes_below(folder);
      if (entries > kCacheEntries || (entries > kEntriesWithLogs && bytes + size > kUsualDisk))
        fs::remove_all(folder, ignored);
    }
    bytes += size;
  }
}

fs::path new_folder_in_cache() {
  make_out_folder(cache_folder());
  prune(cache_folder() / "runs");
  return new_dated_folder(cache_folder() / "runs");
}

}  // namespace

fs::path new_dated_folder(const fs::path& parent) {
  std::error_code ignored;
  fs::create_directories(parent, ignored);
  const std::time_t now = std::time(nullptr);
  std::tm time{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S-", ::gmtime_r(&now, &time));
  return fs::canonical(make_unique_folder(parent / stamp.data(), "choose another with --out"));
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

fs::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return fs::path(cache) / "traindiff";
  const char* home = std::getenv("HOME");
  if (home != nullptr && *home == '/') return fs::path(home) / ".cache" / "traindiff";
  return fs::temp_directory_path() / fmt::format("traindiff-{}", ::getuid());
}

fs::path make_out_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw Error(fmt::format("cannot make the folder {}: {}; choose another with --out",
                            folder.string(), error.message()));
  }
  if (::access(folder.c_str(), W_OK) != 0) throw_system_error("write in " + folder.string());
  // A folder that holds files already is about to be refused, or is private already.
  if (fs::is_empty(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  return fs::canonical(folder);
}

void throw_not_empty(const fs::path& folder) {
  throw Error(
      fmt::format("{} is not empty, and traindiff overwrites nothing; remove it or "
                  "choose another with --out",
                  folder.string()));
}

fs::path claim_folder(const fs::path& folder) {
  fs::path made = make_out_folder(folder);
  if (!fs::is_empty(made)) throw_not_empty(folder);
  return made;
}

Workspace::Workspace(const std::string& out)
    : folder_(out.empty() ? new_folder_in_cache() : claim_folder(out)),
      in_use_(open_file(folder_, O_RDONLY | O_DIRECTORY)) {
  if (::flock(in_use_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(
        fmt::format("another traindiff is using {}; choose another with --out", folder_.string()));
  }
}

fs::path run_folder(const fs::path& workspace, int number) {
  return workspace / fmt::format("run-{:03}", number);
}

fs::path Workspace::next_run() { return run_folder(folder_, ++launches_); }

}  // namespace traindiff::workspace
