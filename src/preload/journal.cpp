#include "preload/journal.hpp"

#include <sys/file.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstring>

namespace traindiff::preload {
namespace {

template <typename T>
bool read_at(int descriptor, size_t offset, T& value) {
  return ::pread(descriptor, &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

template <typename T>
bool write_at(int descriptor, size_t offset, const T& value) {
  return ::pwrite(descriptor, &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

bool copy_file(const char* from, const char* to) {
  const int source = ::open(from, O_RDONLY | O_CLOEXEC);
  const int copy = source < 0 ? -1 : ::open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  const bool copied = copy >= 0 && copy_content(source, copy) && ::fdatasync(copy) == 0;
  const int number = errno;
  if (source >= 0) ::close(source);
  if (copy >= 0) ::close(copy);
  if (!copied) ::unlink(to);
  errno = number;
  return copied;
}

// A copy could not be made one file with its other names again. So a file that has some gets a
// hidden name as high up on its own file system as may be, and `kept` is a symbolic link to that.
bool link_nearby(const char* path, const char* kept) {
  if (status_of(path).links < 2) return false;
  PathBuffer hidden;
  for (const char* slash = path; slash != nullptr; slash = std::strchr(slash + 1, '/')) {
    std::snprintf(hidden.data(), hidden.size(), "%.*s/.traindiff-%llx",
                  static_cast<int>(slash - path), path,
                  static_cast<unsigned long long>(hash_of(kept)));
    if (::symlink(hidden.data(), kept) == 0 && ::link(path, hidden.data()) == 0) return true;
    ::unlink(kept);
  }
  return false;
}

}  // namespace

int open_journal(const char* folder, int flags) {
  PathBuffer path;
  std::snprintf(path.data(), path.size(), "%s/%s", folder, kJournalName);
  return ::open(path.data(), flags | O_CLOEXEC);
}

void discard_old_self(const char* kept) {
  PathBuffer hidden{};
  if (::readlink(kept, hidden.data(), hidden.size() - 1) > 0) ::unlink(hidden.data());
  ::unlink(kept);
}

Journal::Journal(const char* folder) : folder_(folder) {
  // A handler that touched a file would wait for the lock that its own thread holds.
  sigset_t everything;
  ::sigfillset(&everything);
  ::pthread_sigmask(SIG_BLOCK, &everything, &signals_);
  const int opened = open_journal(folder, O_RDWR);
  // The call in hand must get the lowest free descriptor, as it would without us.
  descriptor_ = opened < 0 ? -1 : ::fcntl(opened, F_DUPFD_CLOEXEC, opened + 1);
  open_error_ = errno;
  if (descriptor_ < 0) descriptor_ = opened;
  if (descriptor_ != opened) ::close(opened);
  if (descriptor_ < 0) return;
  ::flock(descriptor_, LOCK_EX);
  int32_t keeps = 1;
  read_at(descriptor_, offsetof(Header, keeps), keeps);
  read_at(descriptor_, offsetof(Header, end), start_);
  keeps_ = keeps != 0;
  end_ = start_;
}

Journal::~Journal() {
  const int number = errno;
  if (descriptor_ >= 0) {
    ::flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile has the descriptor too.
    ::close(descriptor_);
  }
  ::pthread_sigmask(SIG_SETMASK, &signals_, nullptr);
  errno = number;
}

void Journal::path_in_folder(int64_t offset, PathBuffer& path) const {
  std::snprintf(path.data(), path.size(), "%s/%lld", folder_, static_cast<long long>(offset));
}

bool Journal::keep(const Event& event, const char* path, bool is_leaving) const {
  PathBuffer kept;
  path_in_folder(end_, kept);
  discard_old_self(kept.data());  // A process may have been killed before it wrote its event.
  if (is_leaving && (::link(path, kept.data()) == 0 || link_nearby(path, kept.data()))) return true;
  return !S_ISREG(event.mode) || copy_file(path, kept.data());
}

int64_t Journal::add(Event event, const char* path, const char* other, bool is_leaving) {
  errno = descriptor_ < 0 ? open_error_ : EIO;
  if (end_ < kEventsOffset) return 0;
  event.kept = event.kept && keeps_;
  if (event.kept && !keep(event, path, is_leaving)) return 0;
  event.path_size = static_cast<uint16_t>(std::strlen(path));
  event.other_size = static_cast<uint16_t>(std::strlen(other));
  const std::array<iovec, 3> parts = {{{&event, sizeof event},
                                       {const_cast<char*>(path), event.path_size},
                                       {const_cast<char*>(other), event.other_size}}};
  const auto size = static_cast<int64_t>(sizeof event) + event.path_size + event.other_size;
  errno = ENOSPC;  // what a short write means
  if (::pwritev(descriptor_, parts.data(), parts.size(), end_) != size ||
      !write_at(descriptor_, offsetof(Header, end), end_ + size))
    return 0;
  // After a power cut, the copy is of no use without its event.
  if (event.kept && !is_leaving) ::fdatasync(descriptor_);
  end_ += size;
  return end_ - size;
}

void Journal::identify(int64_t offset, const FileStatus& made) const {
  write_at(descriptor_, offset + offsetof(Event, file), made.identity);
  write_at(descriptor_, offset + offsetof(Event, stamp), made.stamp);
}

void Journal::amend(int64_t offset, const Event& event) const {
  write_at(descriptor_, offset, event);
}

void Journal::set_extra(int64_t offset, int64_t extra) const {
  write_at(descriptor_, offset + offsetof(Event, extra), extra);
}

void Journal::take_back() {
  if (end_ == start_) return;
  const int number = errno;
  end_ = start_;
  write_at(descriptor_, offsetof(Header, end), end_);
  PathBuffer kept;
  path_in_folder(end_, kept);
  discard_old_self(kept.data());
  errno = number;
}

void Journal::report_failure(const char* path, int number) const {
  int32_t earlier = 0;
  if (!read_at(descriptor_, offsetof(Header, failure), earlier) || earlier != 0) return;
  // The header is on the disk already, so this works when the disk is full.
  if (::pwrite(descriptor_, path, ::strnlen(path, PATH_MAX - 1), offsetof(Header, failed_path)) >=
      0)
    write_at(descriptor_, offsetof(Header, failure), number);
}

int64_t Journal::find_slot(uint64_t file, Slot& slot) const {
  constexpr uint64_t kMostProbes = 32;
  for (uint64_t probe = 0; probe < kMostProbes; ++probe) {
    const auto offset = static_cast<int64_t>(kTableOffset + (file + probe) % kSlots * sizeof slot);
    if (!read_at(descriptor_, offset, slot)) break;
    if (slot.file == file || slot.file == 0) return offset;
  }
  return 0;
}

// A file that does not fit into the table passes for untouched, which only costs a needless copy.
Slot Journal::slot_of(uint64_t file) const {
  Slot slot;
  return find_slot(file, slot) != 0 && slot.file == file ? slot : Slot{.file = file};
}

void Journal::store(const Slot& slot) const {
  Slot found;
  if (const int64_t offset = find_slot(slot.file, found)) write_at(descriptor_, offset, slot);
}

}  // namespace traindiff::preload
