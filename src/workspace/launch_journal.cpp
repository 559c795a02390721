#include "workspace/launch_journal.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>

#include "base/error.hpp"

namespace traindiff::workspace {

using preload::Header;

std::string shown_name(const fs::path& path) {
  const fs::path working = fs::current_path();
  return is_within(path, working) ? path.lexically_relative(working) : path;
}

LaunchJournal LaunchJournal::create(const fs::path& folder, const Setup& setup) {
  Header header{.end = preload::kEventsOffset, .keeps = setup.keeps ? 1 : 0};
  setup.workspace.native().copy(header.workspace.data(), header.workspace.size() - 1);
  std::string start(preload::kTableOffset, '\0');
  std::memcpy(start.data(), &header, sizeof header);
  for (const std::string& name : setup.names) {
    const uint64_t bit = preload::filter_bit(name);
    char& byte = start[preload::kFilterOffset + bit / 8];
    byte = static_cast<char>(static_cast<uint8_t>(byte) | 1U << bit % 8);
  }
  fs::create_directories(folder);
  const fs::path path = folder / preload::kJournalName;
  write_file_atomically(path, start);
  fs::resize_file(path, preload::kEventsOffset);
  return LaunchJournal(fs::canonical(folder));
}

LaunchJournal::LaunchJournal(fs::path folder)
    : folder_(std::move(folder)), file_(open_file(folder_ / preload::kJournalName, O_RDWR)) {
  if (header().magic != Header::kMagic)
    throw Error(folder_.string() + " was written by another version of traindiff");
}

fs::path LaunchJournal::old_self(const JournalEvent& event) const {
  return folder_ / std::to_string(event.offset);
}

Header LaunchJournal::header() const {
  Header header;
  if (::pread(file_.get(), &header, sizeof header, 0) != sizeof header)
    throw_system_error("read the journal in " + folder_.string());
  return header;
}

std::optional<std::vector<JournalEvent>> LaunchJournal::read_on() {
  // While a process holds the lock, its event may yet be completed or taken back.
  if (::flock(file_.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    constexpr int kTries = 200;
    int tries = 0;
    while (++tries < kTries && ::flock(file_.get(), LOCK_SH | LOCK_NB) != 0) ::usleep(500);
    if (tries == kTries) return std::nullopt;
  }
  std::string bytes(header().end - read_to_, '\0');
  const ssize_t count = ::pread(file_.get(), bytes.data(), bytes.size(), read_to_);
  ::flock(file_.get(), LOCK_UN);
  if (count != std::ssize(bytes)) throw_system_error("read the journal in " + folder_.string());

  std::vector<JournalEvent> events;
  for (size_t at = 0; at + sizeof(preload::Event) <= bytes.size();) {
    preload::Event fixed;
    std::memcpy(&fixed, &bytes[at], sizeof fixed);
    const size_t text = at + sizeof fixed;
    events.push_back({fixed, read_to_ + static_cast<int64_t>(at),
                      bytes.substr(text, fixed.path_size),
                      bytes.substr(text + fixed.path_size, fixed.other_size)});
    at = text + fixed.path_size + fixed.other_size;
  }
  read_to_ += count;
  return events;
}

template <typename T>
void LaunchJournal::write_field(size_t offset, T value) const {
  if (::pwrite(file_.get(), &value, sizeof value, static_cast<off_t>(offset)) != sizeof value)
    throw_system_error("write the journal in " + folder_.string());
}

void LaunchJournal::add(const preload::Event& event) const {
  preload::Journal(folder_.c_str()).add(event);
}

void LaunchJournal::amend(const JournalEvent& event) const {
  preload::Journal(folder_.c_str()).amend(event.offset, event);
}

void LaunchJournal::leave(uint64_t file, bool is_shared) const {
  add({.act = Act::kLeft, .file = file, .extra = is_shared ? 1 : 0});
}

void LaunchJournal::mark_answered(int64_t offset) const {
  write_field(offsetof(Header, answered), offset);
}

void LaunchJournal::mark_restoring(int64_t offset) const {
  write_field(offsetof(Header, restoring), offset);
}

void LaunchJournal::mark_undone_from(int64_t offset) const {
  write_field(offsetof(Header, undone_from), offset);
}

void LaunchJournal::touch() const { ::futimens(file_.get(), nullptr); }

int64_t LaunchJournal::touched_ns() const {
  return preload::status_of({.folder = file_.get()}).stamp.modified_ns;
}

}  // namespace traindiff::workspace
