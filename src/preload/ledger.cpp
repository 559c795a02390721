#include "preload/ledger.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace traindiff::preload {
namespace {

using State = Slot::State;

Event event_for(Act act, const FileStatus& before) {
  return {.act = act,
          .mode = before.mode,
          .owner = before.owner,
          .group = before.group,
          .file = before.identity,
          .stamp = before.stamp,
          .accessed_ns = before.accessed_ns};
}

// A file that has changed since the launch closed it holds another program's work.
State state_of(const Slot& slot, const FileStatus& now) {
  return slot.is_open || slot.stamp == now.stamp ? slot.state : State::kUntouched;
}

int refuse(Journal& journal, const char* path, Call call) {
  const int number = errno;
  journal.take_back();
  journal.report_failure(path, number);
  errno = number;
  return journal.keeps() ? -1 : call();
}

int call_or_take_back(Journal& journal, Call call) {
  const int result = call();
  if (result < 0) journal.take_back();
  return result;
}

int64_t add_creation(Journal& journal, uint32_t type, const char* path, const char* target) {
  return journal.add(
      {.act = Act::kCreated, .mode = type, .folder_modified_ns = folder_modified_ns(path)}, path,
      target);
}

void finish_creation(const Journal& journal, int64_t event, const FileStatus& made, bool is_open) {
  journal.identify(event, made);
  if (made.is_file()) journal.store({made.identity, made.stamp, State::kMade, is_open});
}

bool add_removal(Journal& journal, const char* path, const FileStatus& before) {
  Event event = event_for(Act::kRemoved, before);
  event.folder_modified_ns = folder_modified_ns(path);
  event.kept =
      before.is_file() && state_of(journal.slot_of(before.identity), before) != State::kMade;
  PathBuffer target{};
  if (before.is_link() && ::readlink(path, target.data(), target.size() - 1) < 0) return false;
  return journal.add(event, path, target.data(), /*is_leaving=*/true) != 0;
}

// The inode's number will be given to another file.
void forget_removed(const Journal& journal, const FileStatus& before) {
  if (before.is_file() && before.links == 1 &&
      journal.slot_of(before.identity).state == State::kMade)
    journal.store({.file = before.identity});
}

// A lease is granted only while no descriptor or mapping anywhere can write to the file.
bool has_no_writer(int descriptor) {
  ::fcntl(descriptor, F_SETSIG, SIGURG);  // which is ignored, where SIGIO would end the process
  if (::fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0) return false;
  ::fcntl(descriptor, F_SETLEASE, F_UNLCK);
  return true;
}

Ledger::Opened open_new(Journal& journal, const char* path, bool appends, bool sees_writes,
                        Call call) {
  const int64_t event = add_creation(journal, S_IFREG, path, "");
  if (event == 0) return {refuse(journal, path, call)};
  const int result = call_or_take_back(journal, call);
  if (result < 0) return {};
  const FileStatus made = status_of(path);
  finish_creation(journal, event, made, /*is_open=*/true);
  // Other programs may add their rows to a file that this launch began.
  Event appending = event_for(Act::kAppended, made);
  appending.blind = !sees_writes;
  if (!appends || journal.add(appending, path) == 0) return {result, true};
  journal.store({made.identity, made.stamp, State::kAppendedTo, true});
  return {result, true, sees_writes};
}

Ledger::Opened open_existing(Journal& journal, const char* path, const FileStatus& before,
                             int flags, bool sees_writes, Call call) {
  Slot slot = journal.slot_of(before.identity);
  slot.state = state_of(slot, before);
  Event event = event_for(Act::kReopened, before);
  event.truncates = (flags & O_TRUNC) != 0;
  if (slot.state != State::kMade && slot.state != State::kSaved) {
    const bool appends = (flags & (O_APPEND | O_TRUNC)) == O_APPEND;
    event.act = appends ? Act::kAppended : Act::kChanged;
    event.kept = !appends;
    event.blind = appends && !sees_writes;
    slot.state = appends ? State::kAppendedTo : State::kSaved;
  }
  if (journal.add(event, path) == 0) return {refuse(journal, path, call)};
  const int result = call_or_take_back(journal, call);
  if (result < 0) return {};
  slot.is_open = true;
  journal.store(slot);
  return {result, true, event.act == Act::kAppended && sees_writes};
}

}  // namespace

Ledger::Scope Ledger::locate(const Location& where, PathBuffer& path) const {
  if (!resolve(where, path)) {
    // For these reasons the call itself fails too.
    const bool is_futile = errno == ENOENT || errno == ENOTDIR || errno == EACCES ||
                           errno == ELOOP || errno == EBADF ||
                           (errno == ENAMETOOLONG && !status_of(where).exists);
    return is_futile ? Scope::kNotNoted : Scope::kUnknown;
  }
  for (const char* folder : {folder_, workspace_, "/proc", "/sys"}) {
    if (is_within(path.data(), folder)) return Scope::kNotNoted;
  }
  return path[0] == '/' ? Scope::kNoted : Scope::kNotNoted;
}

int Ledger::refuse_or_call(const Location& where, Call call) const {
  const int number = errno;
  Journal journal(folder_);
  errno = number;
  return refuse(journal, where.path, call);
}

Ledger::Opened Ledger::open(const Location& where, int flags, bool sees_writes, Call call) const {
  // Opening a pipe or a device can block, which must not happen under the lock.
  const FileStatus glimpse = status_of(where);
  if (glimpse.exists && (!glimpse.is_file() || glimpse.links == 0)) return {call()};
  PathBuffer path;
  const Scope scope = locate(where, path);
  if (scope != Scope::kNoted)
    return {scope == Scope::kUnknown ? refuse_or_call(where, call) : call()};

  Journal journal(folder_);
  const FileStatus before = status_of(path.data());
  if (!before.exists) {
    if ((flags & O_CREAT) == 0) return {call()};
    return open_new(journal, path.data(), (flags & (O_APPEND | O_TRUNC)) == O_APPEND, sees_writes,
                    call);
  }
  const bool will_fail = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL) ||
                         (::faccessat(AT_FDCWD, path.data(), W_OK, AT_EACCESS) != 0 &&
                          (errno == EACCES || errno == EROFS));
  if (will_fail) return {call()};
  return open_existing(journal, path.data(), before, flags, sees_writes, call);
}

int Ledger::create(const Location& where, uint32_t type, const char* target, Call call) const {
  PathBuffer path;
  if (locate(where, path) != Scope::kNoted) return call();
  Journal journal(folder_);
  if (status_of(path.data()).exists) return call();
  const int64_t event = add_creation(journal, type, path.data(), target);
  if (event == 0) return refuse(journal, path.data(), call);
  const int result = call_or_take_back(journal, call);
  if (result >= 0) finish_creation(journal, event, status_of(path.data()), /*is_open=*/false);
  return result;
}

int Ledger::link(const Location& from, const Location& to, Call call) const {
  const FileStatus source = status_of(from);
  const bool is_nameless = source.exists && source.links == 0;  // made with O_TMPFILE
  PathBuffer origin{};
  PathBuffer path;
  if ((!is_nameless && !resolve(from, origin)) || locate(to, path) != Scope::kNoted) return call();
  Journal journal(folder_);
  if (status_of(path.data()).exists) return call();
  Event event = event_for(is_nameless ? Act::kCreated : Act::kLinked, source);
  event.folder_modified_ns = folder_modified_ns(path.data());
  if (journal.add(event, path.data(), origin.data()) == 0)
    return refuse(journal, path.data(), call);
  const int result = call_or_take_back(journal, call);
  if (is_nameless && result >= 0)
    journal.store({source.identity, source.stamp, State::kMade, /*is_open=*/true});
  return result;
}

int Ledger::remove(const Location& where, Call call) const {
  PathBuffer path;
  const Scope scope = locate(where, path);
  if (scope != Scope::kNoted)
    return scope == Scope::kUnknown ? refuse_or_call(where, call) : call();
  Journal journal(folder_);
  const FileStatus before = status_of(path.data());
  if (!before.exists) return call();
  if (!add_removal(journal, path.data(), before)) return refuse(journal, path.data(), call);
  const int result = call_or_take_back(journal, call);
  if (result >= 0) forget_removed(journal, before);
  return result;
}

int Ledger::rename(const Location& from, const Location& to, unsigned flags, Call call) const {
  PathBuffer origin;
  PathBuffer path;
  const Scope of_origin = locate(from, origin);
  if (of_origin == Scope::kUnknown) return refuse_or_call(from, call);
  const Scope of_path = locate(to, path);
  if (of_path == Scope::kUnknown) return refuse_or_call(to, call);
  if (of_path == Scope::kNotNoted) return call();

  Journal journal(folder_);
  const FileStatus moved = status_of(from);
  const FileStatus replaced = status_of(path.data());
  const bool exchanges = (flags & RENAME_EXCHANGE) != 0;
  if (!moved.exists || moved.identity == replaced.identity ||
      (replaced.exists && (flags & RENAME_NOREPLACE) != 0))
    return call();
  Event event = event_for(exchanges ? Act::kExchanged : Act::kRenamed, moved);
  event.folder_modified_ns = folder_modified_ns(path.data());
  event.extra = folder_modified_ns(origin.data());
  const bool replaces = replaced.exists && !exchanges;
  if ((replaces && !add_removal(journal, path.data(), replaced)) ||
      journal.add(event, path.data(), origin.data()) == 0)
    return refuse(journal, path.data(), call);
  const int result = call_or_take_back(journal, call);
  if (result >= 0 && replaces) forget_removed(journal, replaced);
  return result;
}

int Ledger::change_attributes(const Location& where, Act act, Call call) const {
  PathBuffer path;
  const FileStatus glimpse = status_of(where);
  if (glimpse.links == 0 || !(glimpse.is_file() || glimpse.is_folder()) ||
      locate(where, path) != Scope::kNoted)
    return call();
  int result = 0;
  {
    Journal journal(folder_);
    const FileStatus before = status_of(path.data());
    Slot slot = journal.slot_of(before.identity);
    const State state = state_of(slot, before);
    // The times of a file that the launch has written come back with its content.
    const bool is_rewritten =
        act == Act::kTimesChanged && (state == State::kMade || state == State::kSaved);
    const Event event = event_for(is_rewritten ? Act::kReopened : act, before);
    const int64_t offset = journal.add(event, path.data());
    if (offset == 0) return refuse(journal, path.data(), call);
    result = call_or_take_back(journal, call);
    if (result < 0 || act != Act::kTimesChanged) return result;
    if (!is_rewritten) {
      journal.set_extra(offset, status_of(path.data()).stamp.modified_ns);
      return result;
    }
    slot.is_open = true;
    journal.store(slot);
  }
  settle(path.data(), /*has_ended=*/false);
  return result;
}

int Ledger::append(int descriptor, int64_t bytes, std::string_view ending, Call call) const {
  if (!status_of({.folder = descriptor}).is_file()) return call();
  Journal journal(folder_);
  Event event = event_for(Act::kWrote, status_of({.folder = descriptor}));
  event.blind = true;
  event.accessed_ns = static_cast<int64_t>(hash_of(ending));
  event.stamp.size += bytes;
  event.extra = bytes;
  const int64_t offset = journal.add(event);
  if (offset == 0) {  // Not refused: a process that outlives its launch has no journal.
    journal.report_failure("a file that the command appends to", errno);
    return call();
  }
  const int written = call_or_take_back(journal, call);
  if (written < 0) return written;
  event.blind = false;
  event.stamp.size = ::lseek(descriptor, 0, SEEK_CUR);
  event.extra = written;
  journal.amend(offset, event);
  return written;
}

void Ledger::lose_sight_of_writes(int descriptor) const {
  PathBuffer path;
  if (locate({.folder = descriptor}, path) != Scope::kNoted) return;
  Journal journal(folder_);
  Event event = event_for(Act::kAppended, status_of({.folder = descriptor}));
  event.blind = true;
  event.extra = 1;
  if (journal.slot_of(event.file).state == State::kAppendedTo) journal.add(event, path.data());
}

void Ledger::mapped(int descriptor) const {
  const Journal journal(folder_);
  Slot slot = journal.slot_of(status_of({.folder = descriptor}).identity);
  slot.is_mapped = true;  // On overlay file systems, a lease does not notice a mapping.
  if (slot.is_open) journal.store(slot);
}

void Ledger::settle(const char* path, bool has_ended) const {
  Journal journal(folder_);
  const FileStatus found = status_of(path);
  if (!found.is_file()) return;
  Slot slot = journal.slot_of(found.identity);
  if (!has_ended && (!slot.is_open || slot.is_mapped)) return;
  const int descriptor = ::open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (has_ended || has_no_writer(descriptor)) {
    Event event = event_for(Act::kClosed, status_of(path));
    event.extra = static_cast<int64_t>(hash_before(descriptor, event.stamp.size));
    slot.stamp = event.stamp;
    slot.is_open = false;
    if (journal.add(event) != 0) journal.store(slot);
  }
  if (descriptor >= 0) ::close(descriptor);
}

int64_t Ledger::note(Act act, const Location& where, const char* other, int64_t extra) const {
  PathBuffer path;
  if (locate(where, path) != Scope::kNoted) return 0;
  const FileStatus status = status_of(path.data());
  if (!status.exists) return 0;
  Event event = event_for(act, status);
  event.extra = extra;
  Journal journal(folder_);
  const int64_t offset = journal.add(event, path.data(), other);
  if (offset == 0) journal.report_failure(path.data(), errno);
  return offset;
}

}  // namespace traindiff::preload
