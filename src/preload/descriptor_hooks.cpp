// The calls on open files that tell the launch's writes from those of other programs.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "preload/hook.hpp"
#include "preload/process.hpp"

using namespace traindiff::preload;

namespace {

[[gnu::noinline]] int close_written(int descriptor, Call call) {
  PathBuffer path{};
  tell_ledger([&](const Ledger&) { resolve({.folder = descriptor}, path); });
  set_use(descriptor, Use::kOther);
  const int result = call();
  if (path[0] == '/')
    tell_ledger([&](const Ledger& ledger) { ledger.settle(path.data(), /*has_ended=*/false); });
  return result;
}

template <typename Close>
int close_noted(int descriptor, const Close& call) {
  return use_of(descriptor) == Use::kOther ? call() : close_written(descriptor, call);
}

// Linux writes less than 2 GiB in one call, so the count fits.
[[gnu::noinline]] int append_noted(int descriptor, const iovec* parts, int count, Call call) {
  int64_t bytes = 0;
  std::array<char, kEndingOfWrite> last;
  char* first = last.end();
  for (int i = count; i-- > 0;) {
    const char* end = static_cast<const char*>(parts[i].iov_base) + parts[i].iov_len;
    first = std::copy_backward(end - std::min<size_t>(parts[i].iov_len, first - last.begin()), end,
                               first);
    bytes += static_cast<int64_t>(parts[i].iov_len);
  }
  if (bytes <= 0) return call();
  return through_ledger(call, [&](const Ledger& ledger) {
    return ledger.append(descriptor, bytes, {first, last.end()}, call);
  });
}

template <typename Write>
ssize_t write_noted(int descriptor, const iovec* parts, int count, const Write& call) {
  if (use_of(descriptor) != Use::kAppending) return call();
  return append_noted(descriptor, parts, count, [&] { return static_cast<int>(call()); });
}

// Another descriptor, stdio or another program will write to it.
void handed_on(int descriptor) {
  if (use_of(descriptor) == Use::kAppending)
    tell_ledger([&](const Ledger& ledger) { ledger.lose_sight_of_writes(descriptor); });
}

int copied(int from, int to) {
  if (to < 0 || to == from) return to;
  handed_on(from);
  set_use(to, use_of(from) == Use::kOther ? Use::kOther : Use::kWriting);
  return to;
}

int controlled(int descriptor, int command, int result) {
  if (command == F_SETFD) handed_on(descriptor);
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? copied(descriptor, result) : result;
}

std::atomic<void* (*)(void*, size_t, int, int, int, off_t)> next_mmap;

[[gnu::constructor]] void find_mmap() {
  next_mmap = reinterpret_cast<decltype(next_mmap)::value_type>(::dlsym(RTLD_NEXT, "mmap"));
}

void* map_noted(void* address, size_t size, int access, int flags, int descriptor, off_t offset) {
  if ((flags & MAP_SHARED) != 0 && use_of(descriptor) != Use::kOther)
    tell_ledger([&](const Ledger& ledger) { ledger.mapped(descriptor); });
  // An allocator calls this before any constructor, and dlsym may need that allocator.
  if (const auto next = next_mmap.load())
    return next(address, size, access, flags, descriptor, offset);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(
      ::syscall(SYS_mmap, address, size, long{access}, long{flags}, long{descriptor}, offset));
}

}  // namespace

TRAINDIFF_HOOK(int, close, int descriptor) {
  return close_noted(descriptor, [&] { return TRAINDIFF_NEXT(close)(descriptor); });
}
TRAINDIFF_HOOK(int, fclose, FILE* stream) {
  const int number = errno;
  const int descriptor = ::fileno(stream);
  errno = number;
  return close_noted(descriptor, [&] { return TRAINDIFF_NEXT(fclose)(stream); });
}

TRAINDIFF_HOOK(ssize_t, write, int descriptor, const void* bytes, size_t size) {
  const iovec part{const_cast<void*>(bytes), size};
  return write_noted(descriptor, &part, 1,
                     [&] { return TRAINDIFF_NEXT(write)(descriptor, bytes, size); });
}
TRAINDIFF_HOOK(ssize_t, writev, int descriptor, const iovec* parts, int count) {
  return write_noted(descriptor, parts, count,
                     [&] { return TRAINDIFF_NEXT(writev)(descriptor, parts, count); });
}

TRAINDIFF_HOOK(int, dup, int from) { return copied(from, TRAINDIFF_NEXT(dup)(from)); }
TRAINDIFF_HOOK(int, dup2, int from, int to) {
  const auto call = [&] { return TRAINDIFF_NEXT(dup2)(from, to); };
  return copied(from, from == to ? call() : close_noted(to, call));
}
TRAINDIFF_HOOK(int, dup3, int from, int to, int flags) {
  return copied(from, close_noted(to, [&] { return TRAINDIFF_NEXT(dup3)(from, to, flags); }));
}
TRAINDIFF_HOOK(FILE*, fdopen, int descriptor, const char* mode) {
  handed_on(descriptor);
  return TRAINDIFF_NEXT(fdopen)(descriptor, mode);
}
TRAINDIFF_HOOK(int, posix_spawn_file_actions_adddup2, void* actions, int from, int to) {
  handed_on(from);
  return TRAINDIFF_NEXT(posix_spawn_file_actions_adddup2)(actions, from, to);
}

#define TRAINDIFF_DESCRIPTOR_HOOKS(bits)                                               \
  TRAINDIFF_HOOK(int, fcntl##bits, int descriptor, int command, ...) {                 \
    va_list rest;                                                                      \
    va_start(rest, command);                                                           \
    void* argument = va_arg(rest, void*);                                              \
    va_end(rest);                                                                      \
    return controlled(descriptor, command,                                             \
                      TRAINDIFF_NEXT(fcntl##bits)(descriptor, command, argument));     \
  }                                                                                    \
  TRAINDIFF_HOOK(void*, mmap##bits, void* address, size_t size, int access, int flags, \
                 int descriptor, off_t offset) {                                       \
    return map_noted(address, size, access, flags, descriptor, offset);                \
  }

TRAINDIFF_DESCRIPTOR_HOOKS()
TRAINDIFF_DESCRIPTOR_HOOKS(64)
