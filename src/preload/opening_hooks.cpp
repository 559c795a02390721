// The calls that open a file.
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "preload/hook.hpp"
#include "preload/process.hpp"
#include "preload/programs.hpp"
#include "preload/temporary_name.hpp"

using namespace traindiff::preload;

namespace {

bool takes_mode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

// Python and Rust write through write(), and open with O_CLOEXEC. stdio's writes cannot be seen.
int open_to_change(int folder, const char* path, int flags, bool is_stream, Call call) {
  if ((flags & O_EXCL) != 0) {
    note_look(folder, path);
  } else if (reads(flags)) {
    note_read(folder, path);
  }
  return through_ledger(call, [&](const Ledger& ledger) {
    const Location where{folder, path, (flags & (O_NOFOLLOW | O_EXCL)) == 0};
    const auto [result, is_noted, reports_writes] =
        ledger.open(where, flags, !is_stream && (flags & O_CLOEXEC) != 0, call);
    if (reports_writes && result >= kMostDescriptors) ledger.lose_sight_of_writes(result);
    set_use(result, reports_writes ? Use::kAppending : is_noted ? Use::kWriting : Use::kOther);
    return result;
  });
}

// A template, so that a read takes no detour through a function pointer.
template <typename Open>
int open_noted(int folder, const char* path, int flags, bool is_stream, const Open& call) {
  if (may_change(flags) && path != nullptr && *path != '\0')
    return open_to_change(folder, path, flags, is_stream, call);
  const int result = call();
  if (result >= 0 && reads(flags)) note_read(folder, path);
  set_use(result, Use::kOther);
  return result;
}

// Rust's `tempfile`, which safetensors saves with, makes a file through libc and renames it
// without.
int note_rust_temporary(const void* caller, const Location& where, int flags, int descriptor) {
  if (descriptor < 0 || (flags & O_EXCL) == 0 || use_of(descriptor) == Use::kOther)
    return descriptor;
  tell_ledger([&](const Ledger& ledger) {
    Dl_info library{};
    if (last_name(where.path).starts_with(".tmp") ||
        (::dladdr(caller, &library) != 0 && is_built_by_rust(library.dli_fname)))
      ask_for_tracer(ledger, Act::kTemporary, where);
  });
  return descriptor;
}

int flags_of(const char* mode) {
  const size_t letters = std::strcspn(mode, ",");
  const auto has = [&](char letter) { return std::memchr(mode, letter, letters) != nullptr; };
  const int access = has('+') ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY;
  const int making = *mode == 'w' ? O_CREAT | O_TRUNC : *mode == 'a' ? O_CREAT | O_APPEND : 0;
  return access | making | (has('x') ? O_EXCL : 0);
}

template <typename Open>
FILE* open_stream(const char* path, const char* mode, const Open& open) {
  FILE* stream = nullptr;
  open_noted(AT_FDCWD, path, flags_of(mode), /*is_stream=*/true, [&] {
    stream = open();
    return stream != nullptr ? ::fileno(stream) : -1;
  });
  return stream;
}

int open_temporary(int (*open)(const char*, int, ...), char* path, int suffix, int further_flags) {
  const int flags = (further_flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL;
  return with_temporary_name(path, suffix, [&] {
    return open_to_change(AT_FDCWD, path, flags, /*is_stream=*/false,
                          [&] { return open(path, flags, S_IRUSR | S_IWUSR); });
  });
}

int truncate_noted(const Location& where, Call call) {
  return through_ledger(call, [&](const Ledger& ledger) {
    const Ledger::Opened opened = ledger.open(where, O_WRONLY | O_TRUNC, false, call);
    if (PathBuffer path; opened.is_noted && resolve(where, path))
      ledger.settle(path.data(), /*has_ended=*/false);
    return opened.result;
  });
}

// Any other file was kept when it was opened.
int truncate_open_file(int descriptor, Call call) {
  const int flags = ::fcntl(descriptor, F_GETFL);
  return flags >= 0 && (flags & O_APPEND) != 0 ? truncate_noted({.folder = descriptor}, call)
                                               : call();
}

}  // namespace

#define TRAINDIFF_READ_MODE(flags)                            \
  va_list rest;                                               \
  va_start(rest, flags);                                      \
  const int mode = takes_mode(flags) ? va_arg(rest, int) : 0; \
  va_end(rest)

// Each has a twin whose name ends in 64. The ones with underscores are for _FORTIFY_SOURCE.
#define TRAINDIFF_OPENING_HOOKS(bits)                                                             \
  TRAINDIFF_HOOK(int, open##bits, const char* path, int flags, ...) {                             \
    TRAINDIFF_READ_MODE(flags);                                                                   \
    const int result = open_noted(AT_FDCWD, path, flags, false,                                   \
                                  [&] { return TRAINDIFF_NEXT(open##bits)(path, flags, mode); }); \
    return note_rust_temporary(__builtin_return_address(0), {.path = path}, flags, result);       \
  }                                                                                               \
  TRAINDIFF_HOOK(int, openat##bits, int folder, const char* path, int flags, ...) {               \
    TRAINDIFF_READ_MODE(flags);                                                                   \
    const int result = open_noted(folder, path, flags, false, [&] {                               \
      return TRAINDIFF_NEXT(openat##bits)(folder, path, flags, mode);                             \
    });                                                                                           \
    return note_rust_temporary(__builtin_return_address(0), {folder, path}, flags, result);       \
  }                                                                                               \
  TRAINDIFF_HOOK(int, __open##bits##_2, const char* path, int flags) {                            \
    return hook_open##bits(path, flags, 0);                                                       \
  }                                                                                               \
  TRAINDIFF_HOOK(int, __openat##bits##_2, int folder, const char* path, int flags) {              \
    return hook_openat##bits(folder, path, flags, 0);                                             \
  }                                                                                               \
  TRAINDIFF_HOOK(int, creat##bits, const char* path, mode_t mode) {                               \
    return hook_open##bits(path, O_WRONLY | O_CREAT | O_TRUNC, mode);                             \
  }                                                                                               \
  TRAINDIFF_HOOK(FILE*, fopen##bits, const char* path, const char* mode) {                        \
    return open_stream(path, mode, [&] { return TRAINDIFF_NEXT(fopen##bits)(path, mode); });      \
  }                                                                                               \
  TRAINDIFF_HOOK(FILE*, freopen##bits, const char* path, const char* mode, FILE* stream) {        \
    std::array<char, 32> own{}; /* Without a path, it opens the same file in another mode. */     \
    std::snprintf(own.data(), own.size(), "/proc/self/fd/%d", ::fileno(stream));                  \
    return open_stream(path != nullptr ? path : own.data(), mode,                                 \
                       [&] { return TRAINDIFF_NEXT(freopen##bits)(path, mode, stream); });        \
  }                                                                                               \
  TRAINDIFF_HOOK(int, mkstemp##bits, char* path) {                                                \
    return open_temporary(TRAINDIFF_NEXT(open##bits), path, 0, 0);                                \
  }                                                                                               \
  TRAINDIFF_HOOK(int, mkostemp##bits, char* path, int flags) {                                    \
    return open_temporary(TRAINDIFF_NEXT(open##bits), path, 0, flags);                            \
  }                                                                                               \
  TRAINDIFF_HOOK(int, mkstemps##bits, char* path, int suffix) {                                   \
    return open_temporary(TRAINDIFF_NEXT(open##bits), path, suffix, 0);                           \
  }                                                                                               \
  TRAINDIFF_HOOK(int, mkostemps##bits, char* path, int suffix, int flags) {                       \
    return open_temporary(TRAINDIFF_NEXT(open##bits), path, suffix, flags);                       \
  }                                                                                               \
  TRAINDIFF_HOOK(int, truncate##bits, const char* path, off_t size) {                             \
    return truncate_noted({.path = path, .follow = true},                                         \
                          [&] { return TRAINDIFF_NEXT(truncate##bits)(path, size); });            \
  }                                                                                               \
  TRAINDIFF_HOOK(int, ftruncate##bits, int descriptor, off_t size) {                              \
    return truncate_open_file(descriptor,                                                         \
                              [&] { return TRAINDIFF_NEXT(ftruncate##bits)(descriptor, size); }); \
  }

TRAINDIFF_OPENING_HOOKS()
TRAINDIFF_OPENING_HOOKS(64)
