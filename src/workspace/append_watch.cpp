#include "workspace/append_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace traindiff::workspace {

void AppendWatch::count_closes() {
  std::array<char, 4096> bytes;
  for (ssize_t size = 0;
       events_ && (size = ::read(events_.get(), bytes.data(), bytes.size())) > 0;) {
    // A watch on a file gives events without names, which all have one size.
    for (size_t at = 0; at < static_cast<size_t>(size); at += sizeof(inotify_event)) {
      inotify_event event{};
      std::copy_n(&bytes[at], sizeof event, reinterpret_cast<char*>(&event));
      const auto watched = watched_.find(event.wd);
      if (watched != watched_.end() && (event.mask & IN_CLOSE_WRITE) != 0) ++watched->second.closes;
    }
  }
}

std::vector<const FileHistory::File*> AppendWatch::shared_files(const FileHistory& history) {
  std::vector<const FileHistory::File*> shared;
  std::erase_if(watched_, [&](const auto& entry) {
    const auto& [file, tenure, closes] = entry.second;
    const bool is_shared = closes > file->openings - tenure->earlier_openings;
    if (is_shared) shared.push_back(file);
    if (is_shared || !tenure->is_open) ::inotify_rm_watch(events_.get(), entry.first);
    return is_shared || !tenure->is_open;
  });
  for (const std::string& path : history.open_paths()) {
    const FileHistory::File* file = history.present().at(path);
    if (file->stays || !file->tenures.back()->blind_from) continue;
    // The path may have gone to another file since the history was read.
    const FileDescriptor found(::open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!found || !file->is(preload::status_of({.folder = found.get()}))) continue;
    const std::string own_name = "/proc/self/fd/" + std::to_string(found.get());
    if (!events_) events_ = FileDescriptor(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    // The other events keep two closes in a row from being merged into one.
    const int watch =
        ::inotify_add_watch(events_.get(), own_name.c_str(), IN_CLOSE_WRITE | IN_OPEN | IN_MODIFY);
    if (watch >= 0) watched_.try_emplace(watch, Watched{file, file->tenures.back()});
  }
  return shared;
}

}  // namespace traindiff::workspace
