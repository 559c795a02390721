#include "workspace/redo.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"
#include "workspace/file_content.hpp"

namespace traindiff::workspace {
namespace {

using File = FileHistory::File;

fs::path result_of(const LaunchLedger& launch, const File& file) {
  return launch.journal().folder() / (std::to_string(file.first_offset) + ".result");
}

class Redoer {
 public:
  Redoer(const LaunchLedger& launch, const LaunchJournal& journal)
      : launch_(launch), ledger_(journal.ledger()) {}

  std::vector<fs::path> run() && {
    for (const FileHistory::Step& step : launch_.history().steps()) {
      const File& file = *step.file;
      if (file.stays || blocked_.contains(&file)) continue;
      const bool may_go_on = starts_as_before(step);
      if (may_go_on && step.event.act == Act::kRemoved && S_ISREG(file.mode))
        fill(step.event.path, file);
      if (may_go_on && repeat(step.event)) continue;
      blocked_.insert(&file);
      left_.emplace_back(step.event.path);
    }
    for (const auto& [path, file] : launch_.history().present()) {
      if (!blocked_.contains(file)) fill(path, *file);
    }
    return std::move(left_);
  }

 private:
  static bool starts_as_before(const FileHistory::Step& step) {
    const File& file = *step.file;
    if (file.is_made || step.event.offset != file.first_offset || !S_ISREG(file.mode)) return true;
    const FileStatus now = status_of(file.first_path);
    return now.is_file() && (now.stamp == file.first_stamp || file.is_only_appended_to());
  }

  // Names only; the content comes last.
  bool repeat(const JournalEvent& event) const {
    const char* path = event.path.c_str();
    const char* other = event.other.c_str();
    const preload::Location where{.path = path};
    switch (event.act) {
      case Act::kCreated:
        return create(event);
      case Act::kLinked:
        return ledger_.link({.path = other}, where, [&] { return ::link(other, path); }) == 0;
      case Act::kRemoved:
        return ledger_.remove(where, [&] { return std::remove(path); }) == 0 || errno == ENOENT;
      case Act::kRenamed:
        return !status_of(event.path).exists && ledger_.rename({.path = other}, where, 0, [&] {
          return ::rename(other, path);
        }) == 0;
      case Act::kExchanged:
        return ledger_.rename({.path = other}, where, RENAME_EXCHANGE, [&] {
          return ::renameat2(AT_FDCWD, other, AT_FDCWD, path, RENAME_EXCHANGE);
        }) == 0;
      default:
        return true;
    }
  }

  bool create(const JournalEvent& event) const {
    const char* path = event.path.c_str();
    const auto make = [&](const auto& call) {
      return ledger_.create({.path = path}, event.mode & S_IFMT, event.other.c_str(), call) == 0;
    };
    if (S_ISDIR(event.mode))
      return make([&] { return ::mkdir(path, ACCESSPERMS); }) || status_of(path).is_folder();
    if (S_ISLNK(event.mode)) return make([&] { return ::symlink(event.other.c_str(), path); });
    if (!S_ISREG(event.mode)) return true;
    // Another program may have begun a file to which the launch only added rows.
    const bool may_exist = launch_.history().present().contains(event.path) &&
                           launch_.history().present().at(event.path)->is_only_appended_to();
    return static_cast<bool>(open(event.path, O_CREAT | (may_exist ? O_APPEND : O_EXCL)));
  }

  FileDescriptor open(const std::string& path, int flags) const {
    flags |= O_WRONLY | O_CLOEXEC;
    const auto call = [&] { return ::open(path.c_str(), flags, DEFFILEMODE); };
    return FileDescriptor(ledger_.open({.path = path.c_str()}, flags, false, call).result);
  }

  void fill(const std::string& path, const File& file) {
    const fs::path result = result_of(launch_, file);
    const FileStatus saved = status_of(result);
    if (!saved.exists || file.stays || !filled_.insert(&file).second) return;
    const preload::Location where{.path = path.c_str()};
    if (!file.tenures.empty()) {
      const bool appends = file.is_only_appended_to();
      const FileDescriptor to = open(path, appends ? O_APPEND : O_TRUNC);
      if (!to) throw_system_error("write " + path);
      if (appends) {
        write_all(to, read_file(result), path);
      } else if (!preload::copy_content(open_file(result, O_RDONLY).get(), to.get())) {
        throw_system_error("write " + path);
      }
    }
    if (!file.is_only_appended_to()) {
      ledger_.change_attributes(where, Act::kTimesChanged, [&] {
        set_times(path, std::nullopt, saved.stamp.modified_ns);
        return 0;
      });
    }
    if ((status_of(path).mode & ALLPERMS) == (saved.mode & ALLPERMS)) return;
    ledger_.change_attributes(where, Act::kModeChanged,
                              [&] { return ::chmod(path.c_str(), saved.mode & ALLPERMS); });
  }

  const LaunchLedger& launch_;
  preload::Ledger ledger_;
  std::set<const File*> blocked_;
  std::set<const File*> filled_;
  std::vector<fs::path> left_;
};

void save(const fs::path& path, const File& file, const fs::path& result) {
  const FileStatus now = preload::status_of({.path = path.c_str(), .follow = S_ISREG(file.mode)});
  if (!(now.is_file() || now.is_folder()) || file.stays || fs::exists(result)) return;
  const FileDescriptor copy = open_file(result, O_WRONLY | O_CREAT);
  if (file.is_only_appended_to()) {
    std::vector<ByteRange> rows = file.appended();
    for (const ByteRange& range : file.tenures.back()->appended_until(now.stamp.size))
      rows.push_back(range);
    write_all(copy, read_ranges(path, merged(std::move(rows))), result);
  } else if (!file.tenures.empty() &&
             !preload::copy_content(open_file(path, O_RDONLY).get(), copy.get())) {
    throw_system_error("keep a copy of " + path.string() + " in " + result.parent_path().string());
  }
  ::chmod(result.c_str(), (now.mode & ALLPERMS) | S_IRUSR);
  set_times(result, std::nullopt, now.stamp.modified_ns);
}

}  // namespace

void save_result(const LaunchLedger& launch) {
  for (const auto& [path, file] : launch.history().present())
    save(path, *file, result_of(launch, *file));
  // What was written and then removed lives on under any other name that it has.
  for (const FileHistory::Step& step : launch.history().steps()) {
    const fs::path kept = launch.journal().old_self(step.event);
    if (step.event.act == Act::kRemoved && step.event.kept &&
        preload::status_of({.path = kept.c_str(), .follow = true}).links > 1)
      save(kept, *step.file, result_of(launch, *step.file));
  }
}

std::vector<fs::path> redo(const LaunchLedger& launch, const LaunchJournal& journal) {
  return Redoer(launch, journal).run();
}

}  // namespace traindiff::workspace
