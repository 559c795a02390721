#include "preload/file_status.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

namespace traindiff::preload {
namespace {

int64_t nanoseconds(const statx_timestamp& time) {
  return time.tv_sec * kNanoseconds + time.tv_nsec;
}

bool fail(int number) {
  errno = number;
  return false;
}

bool path_of_descriptor(int descriptor, PathBuffer& path) {
  std::array<char, 48> link{};
  std::snprintf(link.data(), link.size(), "/proc/thread-self/fd/%d", descriptor);
  const ssize_t size = ::readlink(link.data(), path.data(), path.size());
  if (size < 0) return false;
  if (static_cast<size_t>(size) == path.size()) return fail(ENAMETOOLONG);
  path[size] = '\0';
  return true;
}

bool path_of_existing(int folder, const char* path, int flags, PathBuffer& resolved) {
  const int descriptor = ::openat(folder, path, O_PATH | O_CLOEXEC | flags);
  if (descriptor < 0) return false;
  const bool found = path_of_descriptor(descriptor, resolved);
  const int number = errno;
  ::close(descriptor);
  return found || fail(number);
}

bool append_name(PathBuffer& path, std::string_view name) {
  size_t size = std::strlen(path.data());
  if (size + name.size() + 2 > path.size()) return fail(ENAMETOOLONG);
  if (size > 1) path[size++] = '/';
  std::memcpy(&path[size], name.data(), name.size());
  path[size + name.size()] = '\0';
  return true;
}

// `path` is used up.
bool resolve_folder_of(int folder, PathBuffer& path, PathBuffer& resolved) {
  const std::string_view name = last_name(path.data());
  const size_t start = name.data() - path.data();
  if (start > 1) path[start - 1] = '\0';
  const char* parent = start == 0 ? "." : start == 1 ? "/" : path.data();
  return path_of_existing(folder, parent, O_DIRECTORY, resolved) && append_name(resolved, name);
}

}  // namespace

FileStatus status_of(const Location& where) {
  struct statx status {};
  const int flags = (where.follow ? 0 : AT_SYMLINK_NOFOLLOW) | AT_EMPTY_PATH;
  if (::statx(where.folder, where.path, flags, STATX_BASIC_STATS | STATX_BTIME, &status) != 0)
    return {};
  const std::array<uint64_t, 4> parts = {
      status.stx_dev_major, status.stx_dev_minor, status.stx_ino,
      (status.stx_mask & STATX_BTIME) != 0 ? nanoseconds(status.stx_btime) + uint64_t{0} : 0};
  return {.exists = true,
          .identity = hash_of({reinterpret_cast<const char*>(parts.data()), sizeof parts}),
          .mode = status.stx_mode,
          .owner = status.stx_uid,
          .group = status.stx_gid,
          .links = status.stx_nlink,
          .stamp = {static_cast<int64_t>(status.stx_size), nanoseconds(status.stx_mtime)},
          .accessed_ns = nanoseconds(status.stx_atime)};
}

bool resolve(const Location& where, PathBuffer& resolved) {
  if (*where.path == '\0') return path_of_descriptor(where.folder, resolved);
  if (path_of_existing(where.folder, where.path, where.follow ? 0 : O_NOFOLLOW, resolved))
    return true;
  if (errno != ENOENT) return false;
  PathBuffer path;
  std::memcpy(path.data(), where.path, std::strlen(where.path) + 1);  // or ENAMETOOLONG above
  if (!resolve_folder_of(where.folder, path, resolved)) return false;
  // A write through a dangling link creates its target.
  for (ssize_t size = 0;
       where.follow && (size = ::readlink(resolved.data(), path.data(), path.size() - 1)) > 0;) {
    path[size] = '\0';
    if (path[0] != '/') {
      resolved[std::max<size_t>(std::strrchr(resolved.data(), '/') - resolved.data(), 1)] = '\0';
      if (!append_name(resolved, path.data())) return false;
      path = resolved;
    }
    if (!resolve_folder_of(AT_FDCWD, path, resolved)) return false;
  }
  return true;
}

std::string_view last_name(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

bool is_within(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.size() >= folder.size() &&
         std::memcmp(path.data(), folder.data(), folder.size()) == 0 &&
         (path.size() == folder.size() || path[folder.size()] == '/' || folder.back() == '/');
}

int64_t folder_modified_ns(const char* path) {
  PathBuffer folder;
  const size_t size = last_name(path).data() - path;
  std::memcpy(folder.data(), path, size);
  folder[size] = '\0';
  return status_of(folder.data()).stamp.modified_ns;
}

bool copy_content(int from, int to) {
  constexpr size_t kStep = size_t{1} << 30U;
  off_t copied = 0;
  if (::ioctl(to, FICLONE, from) == 0) {
    copied = status_of({.folder = from}).stamp.size;
  } else {
    for (ssize_t count = 0; (count = ::sendfile(to, from, &copied, kStep)) != 0;) {
      if (count < 0 && errno != EINTR) return false;
    }
  }
  return ::ftruncate(to, copied) == 0;
}

uint64_t hash_before(int descriptor, int64_t end, int64_t most_bytes) {
  std::array<char, 2048> bytes;
  const int64_t size = std::min<int64_t>({end, most_bytes, std::ssize(bytes)});
  const ssize_t count = ::pread(descriptor, bytes.data(), size, end - size);
  return hash_of({bytes.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))});
}

}  // namespace traindiff::preload
