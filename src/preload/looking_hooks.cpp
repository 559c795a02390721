// The calls that ask whether a file is there: its mere presence can steer a script.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include "preload/hook.hpp"
#include "preload/process.hpp"

using namespace traindiff::preload;

namespace {

int looked(int folder, const char* path, int result) {
  // The working folder is always there; only its listing can say anything.
  if (result == 0 && path != nullptr && std::strcmp(path, ".") != 0) note_look(folder, path);
  return result;
}

// Programs built before glibc 2.33 call __xstat and its kin, which dlsym no longer finds.
int old_stat(int folder, const char* path, void* status, int flags) {
  return looked(folder, path,
                static_cast<int>(::syscall(SYS_newfstatat, folder, path, status, flags)));
}

}  // namespace

#define TRAINDIFF_LOOKING_HOOKS(bits)                                                         \
  TRAINDIFF_HOOK(int, stat##bits, const char* path, void* status) {                           \
    return looked(AT_FDCWD, path, TRAINDIFF_NEXT(stat##bits)(path, status));                  \
  }                                                                                           \
  TRAINDIFF_HOOK(int, lstat##bits, const char* path, void* status) {                          \
    return looked(AT_FDCWD, path, TRAINDIFF_NEXT(lstat##bits)(path, status));                 \
  }                                                                                           \
  TRAINDIFF_HOOK(int, fstatat##bits, int folder, const char* path, void* status, int flags) { \
    return looked(folder, path, TRAINDIFF_NEXT(fstatat##bits)(folder, path, status, flags));  \
  }                                                                                           \
  TRAINDIFF_HOOK(int, __xstat##bits, int, const char* path, void* status) {                   \
    return old_stat(AT_FDCWD, path, status, 0);                                               \
  }                                                                                           \
  TRAINDIFF_HOOK(int, __lxstat##bits, int, const char* path, void* status) {                  \
    return old_stat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);                             \
  }                                                                                           \
  TRAINDIFF_HOOK(int, __fxstatat##bits, int, int folder, const char* path, void* status,      \
                 int flags) {                                                                 \
    return old_stat(folder, path, status, flags);                                             \
  }

TRAINDIFF_LOOKING_HOOKS()
TRAINDIFF_LOOKING_HOOKS(64)

TRAINDIFF_HOOK(int, statx, int folder, const char* path, int flags, unsigned mask, void* status) {
  return looked(folder, path, TRAINDIFF_NEXT(statx)(folder, path, flags, mask, status));
}
TRAINDIFF_HOOK(int, access, const char* path, int mode) {
  return looked(AT_FDCWD, path, TRAINDIFF_NEXT(access)(path, mode));
}
TRAINDIFF_HOOK(int, faccessat, int folder, const char* path, int mode, int flags) {
  return looked(folder, path, TRAINDIFF_NEXT(faccessat)(folder, path, mode, flags));
}
TRAINDIFF_HOOK(void*, opendir, const char* path) {
  void* folder = TRAINDIFF_NEXT(opendir)(path);
  if (folder != nullptr) note_look(AT_FDCWD, path);
  return folder;
}
