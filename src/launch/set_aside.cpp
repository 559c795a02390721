#include "launch/set_aside.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/workspace.hpp"

namespace traindiff {
namespace {

// Beside the recordings and not among them, so that pruning never takes a user's file.
fs::path stores() { return cache_folder() / "set-aside"; }

bool is_there(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

// Across file systems, the copy is whole before it has its name and before the original goes.
void move(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  std::error_code error;
  fs::rename(from, to, error);
  if (error != std::errc::cross_device_link) {
    if (error) throw Error(fmt::format("cannot move {}: {}", from.string(), error.message()));
    return;
  }
  const fs::path partial = to.string() + ".traindiff-partial";
  fs::remove_all(partial);
  fs::copy(from, partial, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  fs::rename(partial, to);
  fs::remove_all(from);
}

// A folder may by now hold another job's files, so only the names that collide give way.
void restore(const fs::path& kept, const fs::path& place, const fs::path& overflow) {
  if (fs::is_directory(fs::symlink_status(kept)) && fs::is_directory(fs::symlink_status(place))) {
    for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(kept), {}))
      restore(entry, place / entry.filename(), overflow);
    return;
  }
  keep_later_version(place, overflow);
  move(kept, place);
}

// The journal holds the overflow folder, then the path of each numbered item, each ended by a NUL.
void put_back(const fs::path& store) {
  const fs::path journal = store / "journal";
  const std::vector<std::string> paths = split(is_there(journal) ? read_file(journal) : "", '\0');
  for (size_t item = paths.size(); item-- > 1;) {
    const fs::path kept = store / std::to_string(item);
    if (!is_there(kept)) continue;
    restore(kept, paths[item], paths.front());
  }
  fs::remove_all(store);
}

void put_back_or_say_where(const fs::path& store) noexcept {
  try {
    put_back(store);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "traindiff: files that were set aside are still in %s: %s\n",
                 store.c_str(), error.what());
  }
}

[[noreturn]] void guard(const fs::path& store, const FileDescriptor& lifeline) {
  sigset_t everything;
  ::sigfillset(&everything);
  ::sigprocmask(SIG_BLOCK, &everything, nullptr);
  ::setsid();
  // The supervisor of a run holds the other end too, so this returns once the run is gone as well.
  char byte = 0;
  std::ignore = ::read(lifeline.get(), &byte, 1);
  put_back_or_say_where(store);
  ::_exit(0);
}

}  // namespace

void keep_later_version(const fs::path& path, const fs::path& overflow) {
  if (!is_there(path)) return;
  int version = 1;
  while (is_there(overflow / std::to_string(version) / path.filename())) ++version;
  move(path, overflow / std::to_string(version) / path.filename());
}

void SetAside::open_store(const fs::path& overflow) {
  overflow_ = overflow;
  fs::create_directories(stores());
  std::string path = stores() / "XXXXXX";
  if (::mkdtemp(path.data()) == nullptr)
    throw_system_error("make a folder in " + stores().string());
  store_ = path;
  lock_ = open_file(store_, O_RDONLY | O_DIRECTORY);
  ::flock(lock_.get(), LOCK_EX);
  write_file_atomically(store_ / "journal", overflow.string() + '\0');

  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("make a pipe");
  const FileDescriptor reading(ends[0]);
  lifeline_ = FileDescriptor(ends[1]);
  guardian_ = ::fork();
  if (guardian_ < 0) throw_system_error("start a process");
  if (guardian_ == 0) {
    lifeline_ = {};
    guard(store_, reading);
  }
}

void SetAside::move_away(const std::set<fs::path>& paths, const fs::path& overflow) {
  for (const fs::path& path : paths) {
    if (!is_there(path)) continue;
    if (store_.empty()) open_store(overflow);
    if (!journalled_.insert(path).second) {
      keep_later_version(path, overflow_);
      continue;
    }
    const FileDescriptor journal = open_file(store_ / "journal", O_WRONLY | O_APPEND);
    write_all(journal, path.string() + '\0', store_ / "journal");
    ::fsync(journal.get());
    move(path, store_ / std::to_string(journalled_.size()));
  }
}

SetAside::~SetAside() {
  lifeline_ = {};
  if (guardian_ > 0) ::waitpid(guardian_, nullptr, 0);
}

void put_back_abandoned() {
  std::error_code ignored;
  for (const auto& store : fs::directory_iterator(stores(), ignored)) {
    const FileDescriptor lock(::open(store.path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const bool begun = fs::exists(store.path() / "journal", ignored);
    if (begun && lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0)
      put_back_or_say_where(store.path());
  }
}

}  // namespace traindiff
