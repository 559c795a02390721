#include "workspace/file_guard.hpp"

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "tensor/digest.hpp"
#include "workspace/redo.hpp"
#include "workspace/workspace.hpp"

namespace traindiff::workspace {
namespace {

constexpr const char* kStores = "undo";
constexpr const char* kOwner = "owner";  // the host and the working folder; locked while in use

// Neither the stores nor the shelters lie among the recordings, so pruning never takes them.
fs::path shelter_of(const fs::path& store) {
  return store.parent_path().parent_path() / "kept" / store.filename();
}

// All of a launch's folder but what `save_result` has put there. The journal goes first.
void clear(const fs::path& launch) {
  std::error_code ignored;
  fs::remove(launch / preload::kJournalName, ignored);
  for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(launch, ignored), {})) {
    if (entry.extension() == ".result") continue;
    preload::discard_old_self(entry.c_str());
    fs::remove_all(entry, ignored);
  }
}

// Moved first: half a store must not be taken for one that is still to be undone.
void discard(const fs::path& store) {
  const fs::path finished = store.string() + ".finished";
  std::error_code error;
  fs::rename(store, finished, error);
  const fs::path& place = error ? store : finished;
  for (const auto& launch : fs::directory_iterator(place, error)) clear(launch);
  fs::remove_all(place, error);
}

void say_unfinished(const fs::path& store, const std::exception& error) {
  tell(
      fmt::format("{}. The earlier versions of your files are safe in {}; once that is fixed, the "
                  "next `traindiff check` restores them",
                  error.what(), store.string()));
}

// For a store whose launcher is dead.
void finish(const fs::path& store, const LibraryCaches& caches, bool has_just_died) noexcept {
  try {
    if (!fs::exists(store)) return;
    const std::set<fs::path> launches(fs::directory_iterator(store), {});
    for (auto folder = launches.rbegin(); folder != launches.rend(); ++folder) {
      if (std::error_code error; !fs::exists(*folder / preload::kJournalName, error)) continue;
      LaunchLedger launch(LaunchJournal(*folder), caches);
      has_just_died ? launch.seal() : launch.seal_abandoned();
      for (const std::string& warning : warnings_about(undo(launch, shelter_of(store))))
        tell(warning);
    }
    discard(store);
  } catch (const std::exception& error) {
    say_unfinished(store, error);
  }
}

// A lock on a folder does not reach other machines over NFS, and one on a file does.
FileDescriptor open_lock(const fs::path& file, int flags = 0) {
  return FileDescriptor(::open(file.c_str(), O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR));
}

// Another machine or container that shares the cache may have other files at the same paths.
bool is_within_reach(const fs::path& store) {
  const std::vector<std::string> owner = split(read_file(store / kOwner), '\0');
  return owner.size() == 2 && (owner[0] == host_name() || owner[1] == fs::current_path());
}

void finish_abandoned(const fs::path& stores, const LibraryCaches& caches) {
  std::error_code ignored;
  const std::set<fs::path> oldest_first(fs::directory_iterator(stores, ignored), {});
  for (auto store = oldest_first.rbegin(); store != oldest_first.rend(); ++store) {
    const FileDescriptor lock = open_lock(*store / kOwner);
    if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 ||
        !fs::exists(*store / kOwner, ignored))
      continue;
    if (store->extension() == ".finished") {
      discard(*store);
    } else if (is_within_reach(*store)) {
      finish(*store, caches, /*has_just_died=*/false);
    }
  }
}

// The folder's own lock reaches other users, and the file's other machines.
std::array<FileDescriptor, 2> lock_working_folder(const fs::path& stores) {
  // A command that a launch has started would wait for its own launcher.
  if (std::getenv(preload::kLedgerVariable) != nullptr) return {};
  const std::string name = digest_of_text(fs::current_path().native()).hex() + ".lock";
  std::array locks = {FileDescriptor(::open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
                      open_lock(stores / name, O_CREAT)};
  for (const FileDescriptor& lock : locks) {
    if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) continue;
    tell("waiting for another traindiff in this folder to finish");
    ::flock(lock.get(), LOCK_EX);
  }
  return locks;
}

// A job with no home folder has only its --out.
fs::path stores_for(const fs::path& workspace) {
  try {
    make_private_folder(cache_folder());
    make_private_folder(cache_folder() / kStores);
    if (::access((cache_folder() / kStores).c_str(), W_OK) == 0) return cache_folder() / kStores;
  } catch (const Error&) {
    return workspace / kStores;
  }
  return workspace / kStores;
}

}  // namespace

FileGuard::FileGuard(fs::path workspace, const Settings& environment)
    : workspace_(std::move(workspace)), caches_(environment) {
  const fs::path stores = stores_for(workspace_);
  folder_locks_ = lock_working_folder(stores);
  finish_abandoned(stores, caches_);
  store_ = new_dated_folder(stores);
  store_lock_ = open_file(store_ / kOwner, O_RDWR | O_CREAT);
  ::flock(store_lock_.get(), LOCK_EX);
  write_all(store_lock_, host_name() + '\0' + fs::current_path().string(), store_ / kOwner);
  start_guardian();
}

void FileGuard::start_guardian() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("make a pipe");
  const FileDescriptor reading(ends[0]);
  lifeline_ = FileDescriptor(ends[1]);
  guardian_ = ::fork();
  if (guardian_ < 0) throw_system_error("start a process");
  if (guardian_ > 0) return;
  lifeline_ = {};
  sigset_t everything;
  ::sigfillset(&everything);
  ::sigprocmask(SIG_BLOCK, &everything, nullptr);
  ::setsid();
  // The supervisor of a run holds the other end too, so this returns once the run is gone as well.
  if (char byte = 0; ::read(reading.get(), &byte, 1) <= 0)
    finish(store_, caches_, /*has_just_died=*/true);
  ::_exit(0);
}

FileGuard::~FileGuard() {
  try {
    reset();
    discard(store_);
    for (const std::string& warning : warnings_about(left_)) tell(warning);
  } catch (const std::exception& error) {
    say_unfinished(store_, error);
  }
  std::ignore = ::write(lifeline_.get(), "", 1);
  ::waitpid(guardian_, nullptr, 0);
}

LaunchJournal FileGuard::new_journal(std::set<std::string> names) {
  // Names of one length keep the runs' environments the same size.
  return LaunchJournal::create(store_ / fmt::format("{:07}", ++journals_),
                               {.workspace = workspace_, .names = std::move(names)});
}

FileGuard::Launch FileGuard::begin(const Settings& environment) {
  std::set<fs::path> leftovers;
  for (const Launch& launch : in_place_) leftovers.merge(launch->changed_paths());
  LaunchJournal journal = new_journal(names_of(leftovers));
  return in_place_.emplace_back(std::make_shared<LaunchLedger>(
      std::move(journal), LibraryCaches(environment), std::move(leftovers)));
}

void FileGuard::reset() {
  for (; !in_place_.empty(); in_place_.pop_back()) {
    LaunchLedger& launch = *in_place_.back();
    launch.seal();
    for (LeftFile& file : undo(launch, shelter_of(store_))) left_.push_back(std::move(file));
    clear(launch.journal().folder());
  }
}

void FileGuard::reset_to(const Launch& launch) {
  if (in_place_.size() == 1 && in_place_.front() == launch) return;
  reset();
  LaunchLedger& again =
      *in_place_.emplace_back(std::make_shared<LaunchLedger>(new_journal({}), caches_));
  for (fs::path& path : redo(*launch, again.journal())) left_.push_back({std::move(path)});
  again.seal();
  again.check_whole();
}

void FileGuard::hide(std::vector<fs::path> paths) {
  if (paths.empty()) return;
  LaunchLedger& hiding =
      *in_place_.emplace_back(std::make_shared<LaunchLedger>(new_journal({}), caches_));
  const preload::Ledger ledger = hiding.journal().ledger();
  std::sort(paths.begin(), paths.end(), std::greater<>());
  for (const fs::path& path : paths)
    ledger.remove({.path = path.c_str()}, [&] { return std::remove(path.c_str()); });
  hiding.seal();
  hiding.check_whole();
}

void FileGuard::keep() {
  in_place_.clear();
  discard(store_);
}

std::vector<std::string> warnings_about(const std::vector<LeftFile>& left) {
  std::vector<std::string> warnings;
  std::vector<std::string> unprotected;
  std::set<fs::path> named;
  for (const LeftFile& file : left) {
    const std::string name = shown_name(file.path);
    const bool is_foreign = file.reason == LeftFile::Reason::kAnotherProgram;
    // Only the first old self is the user's; later ones are those of earlier launches.
    if (!named.insert(file.path).second && !(is_foreign && !file.old_self.empty())) continue;
    const std::string old_self =
        file.old_self.empty() ? "" : "; the earlier version is " + file.old_self.string();
    if (is_foreign) {
      warnings.push_back(name + " was not restored, because another program changed it meanwhile" +
                         old_self);
    } else if (file.reason == LeftFile::Reason::kSharedRows) {
      warnings.push_back(name +
                         " keeps the rows that a run added, because another program added rows at "
                         "the same time and the two cannot be told apart");
    } else if (file.was_there) {
      warnings.push_back(fmt::format(
          "{} could not be restored: it changed while a program that traindiff cannot monitor was "
          "running{}",
          name, old_self.empty() ? ", and no earlier version could be kept" : old_self));
    } else {
      unprotected.push_back(name);
    }
  }
  if (!unprotected.empty()) {
    warnings.push_back(
        listed(unprotected) +
        " appeared while a program that traindiff cannot monitor was running, and was not removed");
  }
  return warnings;
}

}  // namespace traindiff::workspace
