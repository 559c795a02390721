#include "workspace/file_history.hpp"

#include <algorithm>

namespace traindiff::workspace {
namespace {

void close_tenure(FileHistory::Tenure& tenure, const Stamp& stamp) {
  if (!std::exchange(tenure.is_open, false)) return;
  tenure.closed = stamp;
  if (tenure.blind_from) tenure.appended.push_back({*tenure.blind_from, stamp.size});
}

}  // namespace

std::vector<ByteRange> merged(std::vector<ByteRange> ranges) {
  std::sort(ranges.begin(), ranges.end());
  std::vector<ByteRange> joined;
  for (const ByteRange& range : ranges) {
    if (range.begin >= range.end) continue;
    if (joined.empty() || joined.back().end < range.begin) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

std::vector<ByteRange> FileHistory::Tenure::appended_until(int64_t size) const {
  std::vector<ByteRange> all = appended;
  if (is_open && blind_from) all.push_back({*blind_from, size});
  return merged(std::move(all));
}

bool FileHistory::File::is_only_appended_to() const {
  if (tenures.empty() || !tenures.back()->appends) return false;
  const bool began_empty = is_made && tenures.front()->closed.value_or(Stamp()).size == 0;
  return std::all_of(tenures.begin() + (began_empty ? 1 : 0), tenures.end(),
                     [](const Tenure* tenure) { return tenure->appends; });
}

std::vector<ByteRange> FileHistory::File::appended() const {
  std::vector<ByteRange> all;
  for (const Tenure* tenure : tenures)
    all.insert(all.end(), tenure->appended.begin(), tenure->appended.end());
  return merged(std::move(all));
}

FileHistory::File& FileHistory::file_of(const JournalEvent& event) {
  File*& known = by_identity_[event.file];
  if (known != nullptr && event.act != Act::kCreated) return *known;
  const bool has_origin =
      event.act == Act::kLinked || event.act == Act::kRenamed || event.act == Act::kExchanged;
  known = &files_.emplace_back(File{.identity = event.file,
                                    .mode = event.mode,
                                    .first_offset = event.offset,
                                    .first_stamp = event.stamp,
                                    .first_path = has_origin ? event.other : event.path,
                                    .is_made = event.act == Act::kCreated});
  return *known;
}

void FileHistory::begin_tenure(File& file, const JournalEvent& event) {
  const bool appends = event.act == Act::kAppended;
  Tenure* last = file.tenures.empty() ? nullptr : file.tenures.back();
  const bool is_begun_by_append =
      appends && file.is_made && file.tenures.size() == 1 && last->is_open;
  if (last == nullptr || !(appends && last->appends && last->is_open)) {
    if (last != nullptr) close_tenure(*last, event.stamp);
    last = file.tenures.emplace_back(
        &tenures_.emplace_back(Tenure{event.offset, appends, file.openings}));
  }
  if (event.blind && !last->blind_from) last->blind_from = event.stamp.size;
  // A file that is created to be appended to has an event for each.
  const bool is_same_opening = appends && (event.extra != 0 || is_begun_by_append);
  if (is_begun_by_append) last->earlier_openings = 0;
  file.openings += is_same_opening ? 0 : 1;
  open_.insert(&file);
}

void FileHistory::name(const std::string& path, File& file) {
  present_[path] = &file;
  file.replaces_old |= vacated_.contains(path);
}

// What lies at and below `from`, under the names that it has at `to`.
std::map<std::string, FileHistory::File*> FileHistory::take_names(const std::string& from,
                                                                  const std::string& to) {
  std::map<std::string, File*> moved;
  if (auto own = present_.extract(from)) moved[to] = own.mapped();
  const std::string prefix = from + "/";
  for (auto below = present_.lower_bound(prefix);
       below != present_.end() && below->first.starts_with(prefix); below = present_.erase(below))
    moved[to + below->first.substr(from.size())] = below->second;
  return moved;
}

void FileHistory::add_change(File& file, const JournalEvent& event) {
  switch (event.act) {
    case Act::kCreated:
      file.target = event.other;
      if (S_ISREG(event.mode)) begin_tenure(file, event);
      break;
    case Act::kChanged:
    case Act::kAppended:
      begin_tenure(file, event);
      break;
    case Act::kRemoved:
      present_.erase(event.path);
      if (!file.is_made) vacated_.insert(event.path);
      return;
    case Act::kRenamed:
    case Act::kExchanged: {
      std::map<std::string, File*> moved = take_names(event.other, event.path);
      if (event.act == Act::kExchanged) moved.merge(take_names(event.path, event.other));
      if (!file.is_made) vacated_.insert(event.other);
      for (const auto& [path, each] : moved) name(path, *each);
      break;
    }
    default:
      break;
  }
  name(event.path, file);
}

void FileHistory::add(JournalEvent event) {
  const auto known = by_identity_.find(event.file);
  File* file = known == by_identity_.end() ? nullptr : known->second;
  Tenure* tenure = file != nullptr && !file->tenures.empty() ? file->tenures.back() : nullptr;
  switch (event.act) {
    case Act::kOtherProgram:
    case Act::kTemporary:
    case Act::kUnwatchedPython:
      return unwatched_.push_back(std::move(event));
    case Act::kRead:
    case Act::kLookedAt:
      if ((file == nullptr || !(file->is_made || file->is_truncated)) &&
          used_.emplace(event.act, event.path).second)
        uses_.push_back(std::move(event));
      return;
    case Act::kLeft:
      if (file == nullptr) return;
      file->stays = true;
      file->is_shared = event.extra != 0;
      return;
    case Act::kCopied: {
      const auto first = std::partition_point(files_.begin(), files_.end(), [&](const File& each) {
        return each.first_offset < event.extra;
      });
      if (first != files_.end()) first->identity_of_copy = event.file;
      return;
    }
    case Act::kWrote:
      if (tenure == nullptr || !tenure->appends) return;
      tenure->is_torn |= event.blind;
      if (!event.blind)
        tenure->appended.push_back({event.stamp.size - event.extra, event.stamp.size});
      return;
    case Act::kClosed:
      if (tenure == nullptr || !tenure->is_open) return;
      close_tenure(*tenure, event.stamp);
      tenure->ending = event.extra;
      open_.erase(file);
      return;
    case Act::kReopened:
      if (tenure == nullptr) return;
      *tenure = {tenure->offset};
      ++file->openings;
      file->is_truncated |= event.truncates;
      open_.insert(file);
      return name(event.path, *file);
    default:
      break;
  }
  file = &file_of(event);
  file->is_truncated |= event.truncates;
  add_change(*file, event);
  steps_.push_back(
      {std::move(event), file, file->tenures.empty() ? nullptr : file->tenures.back()});
}

std::vector<std::string> FileHistory::open_paths() const {
  std::vector<std::string> paths;
  if (open_.empty()) return paths;
  for (const auto& [path, file] : present_) {
    if (open_.contains(file)) paths.push_back(path);
  }
  return paths;
}

}  // namespace traindiff::workspace
