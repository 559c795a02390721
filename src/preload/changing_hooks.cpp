// The calls that change names and attributes.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdarg>
#include <cstddef>
#include <cstdio>
#include <cstring>

#include "preload/answers.hpp"
#include "preload/hook.hpp"
#include "preload/process.hpp"
#include "preload/temporary_name.hpp"

using namespace traindiff::preload;

namespace {

int create_noted(int folder, const char* path, uint32_t type, const char* target, Call call) {
  note_look(folder, path);  // The call fails if an earlier run has made it.
  return through_ledger(call, [&](const Ledger& ledger) {
    return ledger.create({folder, path}, type, target, call);
  });
}

int remove_noted(int folder, const char* path, Call call) {
  if (path == nullptr || *path == '\0') return call();
  return through_ledger(call, [&](const Ledger& ledger) {
    return ledger.remove({folder, path}, call);
  });
}

int rename_noted(const Location& from, const Location& to, unsigned flags, Call call) {
  return through_ledger(call,
                        [&](const Ledger& ledger) { return ledger.rename(from, to, flags, call); });
}

int link_noted(const Location& from, const Location& to, Call call) {
  return through_ledger(call, [&](const Ledger& ledger) { return ledger.link(from, to, call); });
}

Location at(int folder, const char* path, int flags = 0) {
  return {folder, path != nullptr ? path : "", (flags & AT_SYMLINK_NOFOLLOW) == 0};
}

int attributes_noted(Act act, const Location& where, Call call) {
  return through_ledger(
      call, [&](const Ledger& ledger) { return ledger.change_attributes(where, act, call); });
}

int extended_noted(const Location& where, const char* name, Call call) {
  return sets_mode(name) ? attributes_noted(Act::kModeChanged, where, call) : call();
}

}  // namespace

// The hook's own call of the function that it hides.
#define TRAINDIFF_CALL(name, ...) [&] { return TRAINDIFF_NEXT(name)(__VA_ARGS__); }

TRAINDIFF_HOOK(int, mkdir, const char* path, mode_t mode) {
  return create_noted(AT_FDCWD, path, S_IFDIR, "", TRAINDIFF_CALL(mkdir, path, mode));
}
TRAINDIFF_HOOK(int, mkdirat, int folder, const char* path, mode_t mode) {
  return create_noted(folder, path, S_IFDIR, "", TRAINDIFF_CALL(mkdirat, folder, path, mode));
}
TRAINDIFF_HOOK(char*, mkdtemp, char* path) {
  const auto make = [&] { return hook_mkdir(path, S_IRWXU); };
  return with_temporary_name(path, 0, make) == 0 ? path : nullptr;
}
TRAINDIFF_HOOK(int, mkfifo, const char* path, mode_t mode) {
  return create_noted(AT_FDCWD, path, S_IFIFO, "", TRAINDIFF_CALL(mkfifo, path, mode));
}
TRAINDIFF_HOOK(int, mkfifoat, int folder, const char* path, mode_t mode) {
  return create_noted(folder, path, S_IFIFO, "", TRAINDIFF_CALL(mkfifoat, folder, path, mode));
}
TRAINDIFF_HOOK(int, symlink, const char* target, const char* path) {
  return create_noted(AT_FDCWD, path, S_IFLNK, target, TRAINDIFF_CALL(symlink, target, path));
}
TRAINDIFF_HOOK(int, symlinkat, const char* target, int folder, const char* path) {
  return create_noted(folder, path, S_IFLNK, target,
                      TRAINDIFF_CALL(symlinkat, target, folder, path));
}
TRAINDIFF_HOOK(int, bind, int socket, const sockaddr* address, socklen_t size) {
  const auto call = TRAINDIFF_CALL(bind, socket, address, size);
  constexpr size_t kStart = offsetof(sockaddr_un, sun_path);
  if (address == nullptr || size <= kStart || size > sizeof(sockaddr_un) ||
      address->sa_family != AF_UNIX)
    return call();
  std::array<char, sizeof(sockaddr_un)> path{};
  std::memcpy(path.data(), reinterpret_cast<const char*>(address) + kStart, size - kStart);
  return path[0] == '\0' ? call() : create_noted(AT_FDCWD, path.data(), S_IFSOCK, "", call);
}

TRAINDIFF_HOOK(int, link, const char* from, const char* to) {
  return link_noted({.path = from}, {.path = to}, TRAINDIFF_CALL(link, from, to));
}
TRAINDIFF_HOOK(int, linkat, int in, const char* from, int into, const char* to, int flags) {
  return link_noted({in, from, (flags & AT_SYMLINK_FOLLOW) != 0}, {into, to},
                    TRAINDIFF_CALL(linkat, in, from, into, to, flags));
}

TRAINDIFF_HOOK(int, unlink, const char* path) {
  return remove_noted(AT_FDCWD, path, TRAINDIFF_CALL(unlink, path));
}
TRAINDIFF_HOOK(int, unlinkat, int folder, const char* path, int flags) {
  return remove_noted(folder, path, TRAINDIFF_CALL(unlinkat, folder, path, flags));
}
TRAINDIFF_HOOK(int, rmdir, const char* path) {
  return remove_noted(AT_FDCWD, path, TRAINDIFF_CALL(rmdir, path));
}
TRAINDIFF_HOOK(int, remove, const char* path) {
  return remove_noted(AT_FDCWD, path, TRAINDIFF_CALL(remove, path));
}

TRAINDIFF_HOOK(int, rename, const char* from, const char* to) {
  return rename_noted({.path = from}, {.path = to}, 0, TRAINDIFF_CALL(rename, from, to));
}
TRAINDIFF_HOOK(int, renameat, int in, const char* from, int into, const char* to) {
  return rename_noted({in, from}, {into, to}, 0, TRAINDIFF_CALL(renameat, in, from, into, to));
}
TRAINDIFF_HOOK(int, renameat2, int in, const char* from, int into, const char* to, unsigned flags) {
  return rename_noted({in, from}, {into, to}, flags,
                      TRAINDIFF_CALL(renameat2, in, from, into, to, flags));
}

TRAINDIFF_HOOK(int, chmod, const char* path, mode_t mode) {
  return attributes_noted(Act::kModeChanged, at(AT_FDCWD, path), TRAINDIFF_CALL(chmod, path, mode));
}
TRAINDIFF_HOOK(int, setxattr, const char* path, const char* name, const void* value, size_t size,
               int flags) {
  return extended_noted(at(AT_FDCWD, path), name,
                        TRAINDIFF_CALL(setxattr, path, name, value, size, flags));
}
TRAINDIFF_HOOK(int, lsetxattr, const char* path, const char* name, const void* value, size_t size,
               int flags) {
  return extended_noted(at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW), name,
                        TRAINDIFF_CALL(lsetxattr, path, name, value, size, flags));
}
TRAINDIFF_HOOK(int, fsetxattr, int file, const char* name, const void* value, size_t size,
               int flags) {
  return extended_noted(at(file, ""), name,
                        TRAINDIFF_CALL(fsetxattr, file, name, value, size, flags));
}
TRAINDIFF_HOOK(int, fchmod, int file, mode_t mode) {
  return attributes_noted(Act::kModeChanged, at(file, ""), TRAINDIFF_CALL(fchmod, file, mode));
}
TRAINDIFF_HOOK(int, fchmodat, int folder, const char* path, mode_t mode, int flags) {
  return attributes_noted(Act::kModeChanged, at(folder, path, flags),
                          TRAINDIFF_CALL(fchmodat, folder, path, mode, flags));
}
TRAINDIFF_HOOK(int, chown, const char* path, uid_t user, gid_t group) {
  return attributes_noted(Act::kModeChanged, at(AT_FDCWD, path),
                          TRAINDIFF_CALL(chown, path, user, group));
}
TRAINDIFF_HOOK(int, lchown, const char* path, uid_t user, gid_t group) {
  return attributes_noted(Act::kModeChanged, {.path = path},
                          TRAINDIFF_CALL(lchown, path, user, group));
}
TRAINDIFF_HOOK(int, fchown, int file, uid_t user, gid_t group) {
  return attributes_noted(Act::kModeChanged, at(file, ""),
                          TRAINDIFF_CALL(fchown, file, user, group));
}
TRAINDIFF_HOOK(int, fchownat, int folder, const char* path, uid_t user, gid_t group, int flags) {
  return attributes_noted(Act::kModeChanged, at(folder, path, flags),
                          TRAINDIFF_CALL(fchownat, folder, path, user, group, flags));
}

TRAINDIFF_HOOK(int, utime, const char* path, const void* times) {
  return attributes_noted(Act::kTimesChanged, at(AT_FDCWD, path),
                          TRAINDIFF_CALL(utime, path, times));
}
TRAINDIFF_HOOK(int, utimes, const char* path, const void* times) {
  return attributes_noted(Act::kTimesChanged, at(AT_FDCWD, path),
                          TRAINDIFF_CALL(utimes, path, times));
}
TRAINDIFF_HOOK(int, lutimes, const char* path, const void* times) {
  return attributes_noted(Act::kTimesChanged, {.path = path}, TRAINDIFF_CALL(lutimes, path, times));
}
TRAINDIFF_HOOK(int, futimes, int file, const void* times) {
  return attributes_noted(Act::kTimesChanged, at(file, ""), TRAINDIFF_CALL(futimes, file, times));
}
TRAINDIFF_HOOK(int, futimens, int file, const void* times) {
  return attributes_noted(Act::kTimesChanged, at(file, ""), TRAINDIFF_CALL(futimens, file, times));
}
TRAINDIFF_HOOK(int, utimensat, int folder, const char* path, const void* times, int flags) {
  return attributes_noted(Act::kTimesChanged, at(folder, path, flags),
                          TRAINDIFF_CALL(utimensat, folder, path, times, flags));
}

// Some runtimes reach the kernel through syscall(), for calls that old versions of libc lack.
TRAINDIFF_HOOK(long, syscall, long number, ...) {
  std::array<long, 6> word{};
  va_list rest;
  va_start(rest, number);
  for (long& each : word) each = va_arg(rest, long);
  va_end(rest);
  const auto integer = [&](size_t i) { return static_cast<int>(word[i]); };
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto text = [&](size_t i) { return reinterpret_cast<const char*>(word[i]); };
  if (number == SYS_getrandom && answer_getrandom != nullptr &&
      answer_getrandom(__builtin_return_address(0), const_cast<char*>(text(0)), word[1],
                       integer(2)))
    return word[1];
  switch (number) {
    case SYS_openat:
      return ::openat(integer(0), text(1), integer(2), integer(3));
    case SYS_renameat2:
      return hook_renameat2(integer(0), text(1), integer(2), text(3), integer(4));
    case SYS_unlinkat:
      return hook_unlinkat(integer(0), text(1), integer(2));
    case SYS_mkdirat:
      return hook_mkdirat(integer(0), text(1), integer(2));
#ifdef SYS_open
    case SYS_open:
      return ::open(text(0), integer(1), integer(2));
    case SYS_rename:
      return hook_rename(text(0), text(1));
    case SYS_unlink:
      return hook_unlink(text(0));
#endif
    default:
      return TRAINDIFF_NEXT(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
  }
}

namespace {

// Allocators call it, so it must be known before dlsym could be asked from within one.
[[gnu::constructor]] void find_syscall() { hook_syscall(SYS_getpid); }

}  // namespace
