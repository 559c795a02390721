#include "workspace/traced_calls.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cstring>

#include "base/files.hpp"

namespace traindiff::workspace {
namespace {

using preload::Act;
using preload::Location;

std::string read_memory(pid_t thread, uint64_t address, size_t size) {
  constexpr size_t kPage = 4096;
  std::string bytes(size, '\0');
  const iovec ours{bytes.data(), size};
  const size_t first = std::min(size, kPage - address % kPage);
  // NOLINTBEGIN(performance-no-int-to-ptr): the next page may not be mapped
  const std::array<iovec, 2> theirs = {{{reinterpret_cast<void*>(address), first},
                                        {reinterpret_cast<void*>(address + first), size - first}}};
  // NOLINTEND(performance-no-int-to-ptr)
  ::process_vm_readv(thread, &ours, 1, theirs.data(), theirs.size(), 0);
  return bytes;
}

std::string text_at(pid_t thread, uint64_t address) {
  std::string text = read_memory(thread, address, PATH_MAX);
  text.resize(std::strlen(text.c_str()));
  return text;
}

// A path of the traced thread, as this process reaches it.
class TracedPath {
 public:
  TracedPath(pid_t thread, int folder, uint64_t address, bool follow)
      : path_(text_at(thread, address)), follow_(follow) {
    const std::string own = fmt::format("/proc/{}/", thread);
    for (const auto& [theirs, ours] : {std::pair<std::string_view, const char*>("/proc/self/", ""),
                                       {"/dev/fd/", "fd/"},
                                       {"/dev/stdout", "fd/1"},
                                       {"/dev/stderr", "fd/2"}}) {
      if (path_.starts_with(theirs)) path_.replace(0, theirs.size(), own + ours);
    }
    const std::string start = own + (folder == AT_FDCWD ? "cwd" : fmt::format("fd/{}", folder));
    folder_ = FileDescriptor(::open(start.c_str(), O_PATH | O_CLOEXEC));
  }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator Location() const { return {folder_.get(), path_.c_str(), follow_}; }
  std::string name() const { return std::string(preload::last_name(path_)); }

 private:
  std::string path_;
  bool follow_;
  FileDescriptor folder_;
};

class CallNoter {
 public:
  CallNoter(const SystemCall& call, const preload::Ledger& ledger,
            const std::set<std::string>& names, preload::Call make)
      : call_(call), word_(call.words), ledger_(ledger), names_(names), make_(make) {}

  bool note() const {
    switch (call_.number) {
      case SYS_openat:
        return open(integer(0), 1, integer(2));
      case SYS_openat2: {
        int flags = 0;
        read_memory(call_.thread, word_[2], sizeof flags)
            .copy(reinterpret_cast<char*>(&flags), sizeof flags);
        return open(integer(0), 1, flags);
      }
      case SYS_truncate:
        return open(AT_FDCWD, 0, O_WRONLY | O_TRUNC);
      case SYS_ftruncate:
        return made(ledger_.open(descriptor(0), O_WRONLY | O_TRUNC, false, make_).result);
      case SYS_mkdirat:
        return create(at(0, 1), S_IFDIR);
      case SYS_mknodat:
        return create(at(0, 1), (word_[2] & S_IFMT) != 0 ? word_[2] & S_IFMT : S_IFREG);
      case SYS_symlinkat:
        return create(at(1, 2), S_IFLNK, text_at(call_.thread, word_[0]));
      case SYS_linkat:
        return made(ledger_.link(at(0, 1, (word_[4] & AT_SYMLINK_FOLLOW) != 0), at(2, 3), make_));
      case SYS_unlinkat:
        return made(ledger_.remove(at(0, 1), make_));
      case SYS_renameat:
      case SYS_renameat2:
        return made(ledger_.rename(at(0, 1), at(2, 3),
                                   call_.number == SYS_renameat ? 0 : integer(4), make_));
      case SYS_fchmod:
      case SYS_fchown:
        return attributes(descriptor(0), Act::kModeChanged);
      case SYS_setxattr:
      case SYS_lsetxattr:
      case SYS_fsetxattr:
        return extended_attribute();
      case SYS_fchmodat:
        return attributes(at(0, 1, true), Act::kModeChanged);
      case SYS_fchownat:
        return attributes(at(0, 1, (word_[4] & AT_SYMLINK_NOFOLLOW) == 0), Act::kModeChanged);
      case SYS_utimensat:
        return attributes(at(0, 1, (word_[3] & AT_SYMLINK_NOFOLLOW) == 0), Act::kTimesChanged);
      case SYS_newfstatat:
      case SYS_statx:
      case SYS_faccessat:
      case SYS_faccessat2:
        return use(at(0, 1), Act::kLookedAt);
      default:
        return note_older_call();
    }
  }

 private:
  // Newer kinds of machine have only the calls above.
  bool note_older_call() const {
    switch (call_.number) {
#ifdef SYS_open
      case SYS_open:
        return open(AT_FDCWD, 0, integer(1));
      case SYS_creat:
        return open(AT_FDCWD, 0, O_WRONLY | O_CREAT | O_TRUNC);
      case SYS_mkdir:
        return create(path(0), S_IFDIR);
      case SYS_symlink:
        return create(path(1), S_IFLNK, text_at(call_.thread, word_[0]));
      case SYS_link:
        return made(ledger_.link(path(0), path(1), make_));
      case SYS_unlink:
      case SYS_rmdir:
        return made(ledger_.remove(path(0), make_));
      case SYS_rename:
        return made(ledger_.rename(path(0), path(1), 0, make_));
      case SYS_chmod:
      case SYS_chown:
        return attributes(path(0, true), Act::kModeChanged);
      case SYS_utime:
      case SYS_utimes:
        return attributes(path(0, true), Act::kTimesChanged);
      case SYS_stat:
      case SYS_lstat:
      case SYS_access:
        return use(path(0), Act::kLookedAt);
#endif
      default:
        return false;
    }
  }

  static bool made(int /*result*/) { return true; }

  int integer(size_t position) const { return static_cast<int>(word_[position]); }
  TracedPath at(size_t folder, size_t text, bool follow = false) const {
    return {call_.thread, integer(folder), word_[text], follow};
  }
  TracedPath path(size_t text, bool follow = false) const {
    return {call_.thread, AT_FDCWD, word_[text], follow};
  }
  TracedPath descriptor(size_t position) const {
    return {call_.thread, integer(position), 0, true};
  }

  bool use(const TracedPath& where, Act act) const {
    if (names_.contains(where.name())) ledger_.note(act, where);
    return false;
  }

  bool open(int folder, size_t text, int flags) const {
    const TracedPath where(call_.thread, folder, word_[text], (flags & (O_NOFOLLOW | O_EXCL)) == 0);
    if (preload::reads(flags)) use(where, Act::kRead);
    if ((flags & O_EXCL) != 0) use(where, Act::kLookedAt);
    // Opening a pipe waits for another thread, which may be waiting for the tracer.
    const preload::FileStatus status = preload::status_of(where);
    if (!preload::may_change(flags) || (status.exists && !status.is_file())) return false;
    return made(ledger_.open(where, flags, /*sees_writes=*/false, make_).result);
  }

  bool create(const TracedPath& where, uint32_t type, const std::string& target = {}) const {
    use(where, Act::kLookedAt);
    return made(ledger_.create(where, type, target.c_str(), make_));
  }

  bool attributes(const TracedPath& where, Act act) const {
    return made(ledger_.change_attributes(where, act, make_));
  }

  bool extended_attribute() const {
    if (!preload::sets_mode(text_at(call_.thread, word_[1]).c_str())) return false;
    return attributes(
        call_.number == SYS_fsetxattr ? descriptor(0) : path(0, call_.number == SYS_setxattr),
        Act::kModeChanged);
  }

  const SystemCall& call_;
  const std::array<uint64_t, 6>& word_;
  const preload::Ledger& ledger_;
  const std::set<std::string>& names_;
  preload::Call make_;
};

}  // namespace

bool note_call(const SystemCall& call, const preload::Ledger& ledger,
               const std::set<std::string>& names, preload::Call make) {
  return CallNoter(call, ledger, names, make).note();
}

}  // namespace traindiff::workspace
