#include "workspace/undo.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/error.hpp"
#include "workspace/file_content.hpp"

namespace traindiff::workspace {
namespace {

using Step = FileHistory::Step;

// The disk had no room for an old self.
class NoSpace : public Error {
 public:
  using Error::Error;
};

void check(bool succeeded, const std::string& path) try {
  if (!succeeded) throw_system_error("restore " + path);
} catch (const Error& error) {
  if (errno == ENOSPC || errno == EDQUOT) throw NoSpace(error.what());
  throw;
}

void restore_times(const JournalEvent& event, const fs::path& path) {
  set_times(path, event.accessed_ns, event.stamp.modified_ns);
}

void restore_mode(const JournalEvent& event, const fs::path& path) {
  std::ignore = ::lchown(path.c_str(), event.owner, event.group);
  if (!S_ISLNK(event.mode)) ::chmod(path.c_str(), event.mode & ALLPERMS);
}

// Scripts take the folder that changed last for the latest run.
void restore_folder_time(const fs::path& path, int64_t modified_ns) {
  if (modified_ns != 0) set_times(path.parent_path(), std::nullopt, modified_ns);
}

// False if a file that is not the launch's has taken the name of one of the folders.
bool make_folder_of(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error == std::errc::not_a_directory || error == std::errc::file_exists) return false;
  errno = error.value();
  check(!error, path);
  return true;
}

class Undoer {
 public:
  Undoer(LaunchLedger& launch, fs::path shelter)
      : launch_(launch),
        journal_(launch.journal()),
        header_(journal_.header()),
        shelter_(std::move(shelter)) {}

  std::vector<LeftFile> run() && {
    shelter_unseen();
    const std::vector<Step>& steps = launch_.history().steps();
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      if (header_.undone_from != 0 && step->event.offset >= header_.undone_from) continue;
      try {
        take_back(*step);
      } catch (const NoSpace&) {
        remove_made_files();
        header_.restoring = step->event.offset;
        take_back(*step);
      }
      journal_.mark_undone_from(step->event.offset);
    }
    return std::move(left_);
  }

 private:
  // Whether `now` is the step's file, with no change but the launch's.
  static bool is_ours(const Step& step, const FileStatus& now) {
    const FileHistory::File& file = *step.file;
    if (!now.exists || file.stays || (now.mode & S_IFMT) != (file.mode & S_IFMT)) return false;
    if (!now.is_file()) return true;
    if (step.tenure != nullptr && step.tenure->closed && !step.tenure->appends)
      return now.stamp == step.tenure->closed;
    // With no identity, the process was killed as it made the file.
    return file.is(now) || (file.identity == 0 && now.stamp.size == 0);
  }

  // The undo of a later launch may have left a copy, which only its size and time give away. Those
  // change as this undo goes on.
  void recognise_copy(const Step& step, const FileStatus& now) {
    if (!now.is_file() || step.file->is(now)) return;
    if (now.stamp == step.event.stamp ||
        (step.tenure != nullptr && now.stamp == step.tenure->closed))
      launch_.note_copy(*step.file, now);
  }

  // Whether an earlier try at this event was killed, or ran out of room.
  bool was_interrupted(const JournalEvent& event) const {
    return header_.restoring == event.offset;
  }

  fs::path shelter(const fs::path& old_self, const fs::path& path) const {
    fs::path place = shelter_ / path.relative_path();
    for (int version = 2; status_of(place).exists; ++version)
      place = shelter_ / std::to_string(version) / path.relative_path();
    make_private_folder(shelter_);
    fs::create_directories(place.parent_path());
    fs::is_symlink(old_self) ? fs::copy(old_self, place) : fs::rename(old_self, place);
    return place;
  }

  void leave(const JournalEvent& event) {
    const fs::path kept = journal_.old_self(event);
    left_.push_back({.path = event.path,
                     .old_self = event.kept && fs::exists(kept) ? shelter(kept, event.path) : ""});
  }

  void shelter_unseen() {
    for (const FolderSurvey::Change& change : launch_.unseen()) {
      const bool is_kept = !change.old_self.empty() && fs::exists(change.old_self);
      left_.push_back({change.path, LeftFile::Reason::kUnwatchedProgram, change.was_there,
                       is_kept ? shelter(change.old_self, change.path) : ""});
    }
  }

  // They would go anyway, but perhaps only after their room is needed.
  void remove_made_files() const {
    for (const auto& [path, file] : launch_.history().present()) {
      const FileStatus now = status_of(path);
      if (file->is_made && !file->stays && file->tenures.size() == 1 && file->is(now) &&
          now.stamp == file->tenures.front()->closed.value_or(now.stamp))
        ::unlink(path.c_str());
    }
  }

  void take_back(const Step& step) {
    const JournalEvent& event = step.event;
    const FileStatus now = status_of(event.path);
    recognise_copy(step, now);
    switch (event.act) {
      case Act::kCreated:
      case Act::kLinked:
        return unmake(step, now);
      case Act::kChanged:
        return rewrite(step, now);
      case Act::kAppended:
        return cut_appended(step, now);
      case Act::kRemoved:
        return bring_back(step, now);
      case Act::kRenamed:
        return rename_back(step, now);
      case Act::kExchanged:
        return exchange_back(step, now);
      case Act::kModeChanged:
        if (now.exists && !step.file->stays) restore_mode(event, event.path);
        return;
      case Act::kTimesChanged:
        if (now.exists && (event.extra == 0 || now.stamp.modified_ns == event.extra))
          restore_times(event, event.path);
        return;
      default:
        return;
    }
  }

  static void unmake(const Step& step, const FileStatus& now) {
    const JournalEvent& event = step.event;
    if (!is_ours(step, now)) return;
    // A second name goes only if the first is there, or else it would be the file's last.
    if (event.act == Act::kLinked && !step.file->is_made && !status_of(event.other).exists) return;
    if (now.is_link() && event.act == Act::kCreated && fs::read_symlink(event.path) != event.other)
      return;
    if (std::remove(event.path.c_str()) == 0) {
      restore_folder_time(event.path, event.folder_modified_ns);
    } else {
      check(now.is_folder() || errno == ENOENT, event.path);  // A folder holds others' files.
    }
  }

  // In place, so that the file keeps its other names, its owner and its attributes.
  void rewrite(const Step& step, const FileStatus& now) {
    const JournalEvent& event = step.event;
    const fs::path kept = journal_.old_self(event);
    if (!event.kept || !fs::exists(kept)) return;
    if (now.is_file() && now.stamp == event.stamp && have_same_content(kept, event.path)) return;
    if (!(was_interrupted(event) && now.is_file()) && !is_ours(step, now)) return leave(event);
    journal_.mark_restoring(event.offset);
    const FileDescriptor file(::open(event.path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || !preload::copy_content(open_file(kept, O_RDONLY).get(), file.get()) ||
        ::fdatasync(file.get()) != 0) {
      // On a full disk, the copy itself can take the file's place.
      const int number = errno;
      restore_mode(event, kept);
      restore_times(event, kept);
      const bool moved = now.links == 1 && ::rename(kept.c_str(), event.path.c_str()) == 0;
      errno = number;
      check(moved, event.path);
      launch_.note_copy(*step.file, status_of(event.path));
    }
    restore_times(event, event.path);
  }

  // Rows that other programs have added meanwhile move up.
  void cut_appended(const Step& step, const FileStatus& now) {
    const JournalEvent& event = step.event;
    const FileHistory::Tenure& tenure = *step.tenure;
    if (step.file->is_shared) left_.push_back({event.path, LeftFile::Reason::kSharedRows});
    if (tenure.offset != event.offset || !now.is_file() || step.file->stays) return;
    const std::vector<ByteRange> ours = tenure.appended_until(now.stamp.size);
    if (ours.empty()) {
      // A write that was killed may have changed the time alone.
      if ((was_interrupted(event) || tenure.is_torn) && now.stamp.size == event.stamp.size)
        restore_times(event, event.path);
      return;
    }

    const fs::path theirs = journal_.old_self(event).concat(".rest");
    if (!was_interrupted(event)) {
      if (!still_holds(step, now, ours)) return;
      std::vector<ByteRange> rest;
      for (size_t i = 0; i < ours.size(); ++i)
        rest.push_back({ours[i].end, i + 1 < ours.size() ? ours[i + 1].begin : now.stamp.size});
      if (rest = merged(std::move(rest)); !rest.empty())
        write_file_atomically(theirs, read_ranges(event.path, rest));
      journal_.mark_restoring(event.offset);
    }
    const FileDescriptor file = open_file(event.path, O_WRONLY | O_APPEND);
    check(::ftruncate(file.get(), ours.front().begin) == 0, event.path);
    if (fs::exists(theirs)) write_all(file, read_file(theirs), event.path);
    if (status_of(event.path).stamp.size == event.stamp.size) restore_times(event, event.path);
  }

  // False if another program has rewritten the file, so that the places mean nothing.
  static bool still_holds(const Step& step, const FileStatus& now,
                          const std::vector<ByteRange>& ours) {
    const FileHistory::Tenure& tenure = *step.tenure;
    if (now.stamp.size < ours.back().end) return false;
    if (!tenure.ending) return is_ours(step, now);
    const FileDescriptor file(::open(step.event.path.c_str(), O_RDONLY | O_CLOEXEC));
    return preload::hash_before(file.get(), tenure.closed->size) == tenure.ending;
  }

  void bring_back(const Step& step, const FileStatus& now) {
    const JournalEvent& event = step.event;
    const fs::path kept = journal_.old_self(event);
    if (S_ISREG(event.mode) ? !event.kept || !fs::exists(kept) : S_ISSOCK(event.mode)) return;
    if (!now.exists) {
      if (!make_folder_of(event.path)) return leave(event);
      journal_.mark_restoring(event.offset);
      make_again(event, kept);
    } else if (!was_interrupted(event) || !is_half_back(step, now)) {
      if (!step.file->is(now) && event.kept) leave(event);
      return;
    }
    // The very file needs nothing, and may have been written under another name since.
    if (const FileStatus made = status_of(event.path);
        !made.is_file() || made.identity != event.file) {
      launch_.note_copy(*step.file, made);
      restore_mode(event, event.path);
      restore_times(event, event.path);
    }
    restore_folder_time(event.path, event.folder_modified_ns);
  }

  bool is_half_back(const Step& step, const FileStatus& now) const {
    if (!now.is_file()) return is_ours(step, now);
    return step.file->is(now) || now.identity == status_of(journal_.old_self(step.event)).identity;
  }

  static void make_again(const JournalEvent& event, const fs::path& kept) {
    const char* path = event.path.c_str();
    if (S_ISDIR(event.mode)) {
      check(::mkdir(path, S_IRWXU) == 0, event.path);
    } else if (S_ISLNK(event.mode)) {
      check(::symlink(event.other.c_str(), path) == 0, event.path);
    } else if (!S_ISREG(event.mode)) {
      ::mknod(path, event.mode & (S_IFIFO | ALLPERMS), 0);
    } else if (::linkat(AT_FDCWD, kept.c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0 &&
               !status_of(event.path).exists) {
      copy_back(kept, event);
    }
  }

  // The copy is whole before it has the file's name.
  static void copy_back(const fs::path& kept, const JournalEvent& event) {
    const fs::path partial = fs::path(event.path).replace_filename(".traindiff-partial");
    const FileDescriptor file(
        ::open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
    const bool copied = file &&
                        preload::copy_content(open_file(kept, O_RDONLY).get(), file.get()) &&
                        ::fdatasync(file.get()) == 0;
    const int number = errno;
    if (copied) restore_times(event, partial);
    if (!copied) ::unlink(partial.c_str());
    errno = number;
    check(copied && ::rename(partial.c_str(), event.path.c_str()) == 0, event.path);
  }

  void rename_back(const Step& step, const FileStatus& now) {
    const JournalEvent& event = step.event;
    if (!is_ours(step, now)) return;
    if (const FileStatus origin = status_of(event.other); origin.exists) {
      if (!step.file->is(origin) && !step.file->is_made) left_.push_back({event.other});
      return;
    }
    if (!make_folder_of(event.other)) {
      if (!step.file->is_made) left_.push_back({.path = event.other, .old_self = event.path});
      return;
    }
    if (::rename(event.path.c_str(), event.other.c_str()) != 0) {
      // A command in another folder may just have undone its own copy of shared bytecode.
      return check(step.file->is_made && errno == ENOENT, event.other);
    }
    restore_folder_time(event.path, event.folder_modified_ns);
    restore_folder_time(event.other, event.extra);
  }

  void exchange_back(const Step& step, const FileStatus& now) {
    const JournalEvent& event = step.event;
    const FileStatus other = status_of(event.other);
    if (step.file->is(other) || (was_interrupted(event) && !other.exists && !step.file->is(now)))
      return;
    // A later launch's undo may have made a folder or a link anew.
    if (!now.is_file() && is_ours(step, now)) launch_.note_copy(*step.file, now);
    journal_.mark_restoring(event.offset);
    // What the launch had made and has removed again is not there.
    const bool has_both = other.exists && now.exists;
    const auto& [from, to] =
        other.exists ? std::pair(event.other, event.path) : std::pair(event.path, event.other);
    ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), has_both ? RENAME_EXCHANGE : 0);
  }

  LaunchLedger& launch_;
  const LaunchJournal& journal_;
  preload::Header header_;
  fs::path shelter_;
  std::vector<LeftFile> left_;
};

}  // namespace

std::vector<LeftFile> undo(LaunchLedger& launch, const fs::path& shelter) {
  return Undoer(launch, shelter).run();
}

}  // namespace traindiff::workspace
