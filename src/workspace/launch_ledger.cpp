#include "workspace/launch_ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "preload/programs.hpp"

namespace traindiff::workspace {

// With their folders, since a script may list those. Python lists the working folder by its whole
// path whenever it imports, so only "." stands for that.
std::set<std::string> names_of(const std::set<fs::path>& paths) {
  std::set<std::string> names;
  const fs::path working = fs::current_path();
  for (const fs::path& path : paths) {
    const fs::path folder = path.parent_path();
    names.insert(path.filename());
    if (folder == working) names.insert(".");
    if (!is_within(working, folder)) names.insert(folder.filename());
  }
  return names;
}

LaunchLedger::LaunchLedger(LaunchJournal journal, LibraryCaches caches,
                           std::set<fs::path> leftovers)
    : journal_(std::move(journal)),
      caches_(std::move(caches)),
      leftovers_(std::move(leftovers)),
      lacks_files_(std::any_of(leftovers_.begin(), leftovers_.end(),
                               [](const fs::path& path) { return !status_of(path).exists; })) {}

bool LaunchLedger::read_on() {
  std::optional<std::vector<JournalEvent>> events = journal_.read_on();
  if (!events) return false;
  for (JournalEvent& event : *events) {
    if (event.act == Act::kWrote && event.blind) look_for_row(event);
    history_.add(std::move(event));
  }
  return true;
}

// The process was killed before it could say whether it wrote. What lies in the row's place may be
// another program's, so only the content can tell.
void LaunchLedger::look_for_row(JournalEvent& write) const {
  for (const auto& [path, file] : history_.present()) {
    if (file->identity != write.file || !file->is(status_of(path))) continue;
    const FileDescriptor found(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    const uint64_t ending = preload::hash_before(found.get(), write.stamp.size,
                                                 std::min(write.extra, preload::kEndingOfWrite));
    write.blind = ending != static_cast<uint64_t>(write.accessed_ns);
    // An undo that carries on after a kill would no longer find it.
    if (!write.blind) journal_.amend(write);
    return;
  }
}

bool LaunchLedger::trace(const JournalEvent& request) {
  const bool is_program = request.act == Act::kOtherProgram;
  if (is_program && preload::reach_of(request.path.c_str()) == preload::Reach::kNothing)
    return false;
  const auto thread = static_cast<pid_t>(request.extra);
  const std::string temporary = is_program ? "" : request.path;
  for (const Tracer& tracer : tracers_) {
    if (tracer.takes_on(thread, temporary)) return true;
  }
  return tracers_
      .emplace_back(Tracer::Setup{thread, temporary, journal_.folder(),
                                  journal_.header().workspace.data(), names_of(leftovers_)})
      .is_attached();
}

void LaunchLedger::prepare_for(const JournalEvent& request) {
  const preload::Header header = journal_.header();
  const bool is_traced = trace(request);
  // The survey sees what becomes of a temporary file in the working folder.
  const bool is_surveyed =
      request.act == Act::kTemporary &&
      (is_within(request.path, fs::current_path()) || caches_.hold(request.path));
  if (!is_traced && !is_surveyed) add_once(unwatched_programs_, shown_name(request.path));
  if (!is_traced && !survey_) {
    survey_.emplace(
        header.keeps != 0 ? journal_.folder() / "survey" : "",
        std::vector<fs::path>{header.workspace.data(), journal_.folder().parent_path()});
  }
  journal_.mark_answered(request.offset);
}

// The closes are counted first, so that every opening of the launch's own is known by then.
void LaunchLedger::leave_shared_files() {
  appends_.count_closes();
  if (!read_on()) return;
  for (const FileHistory::File* file : appends_.shared_files(history_))
    journal_.leave(file->identity, /*is_shared=*/true);
}

void LaunchLedger::check_whole() const {
  const preload::Header header = journal_.header();
  if (header.failure == 0 || header.keeps == 0) return;
  throw Error(fmt::format(
      "the command was stopped before it could change {}, because that could not have been undone: "
      "{} in {}. Free some space there, or set XDG_CACHE_HOME to a folder on a larger disk",
      header.failed_path.data(), std::strerror(header.failure),
      journal_.folder().parent_path().parent_path().string()));
}

void LaunchLedger::follow() {
  journal_.touch();
  check_whole();
  leave_shared_files();
  for (; answered_ < history_.unwatched().size(); ++answered_) {
    const JournalEvent& event = history_.unwatched()[answered_];
    if (event.act != Act::kUnwatchedPython) prepare_for(event);
  }
  // A shell's redirection, or a process that ends, closes a file where no hook sees it.
  for (const std::string& path : history_.open_paths())
    journal_.ledger().settle(path.c_str(), /*has_ended=*/false);
}

// A file that the launch made has gone with no event. If it lies beside its old name, it still
// counts; but another program may have renamed it, so it stays.
void LaunchLedger::find_renamed() {
  std::map<fs::path, std::set<uint64_t>> missing;
  for (const auto& [path, file] : history_.present()) {
    if (file->is_made && S_ISREG(file->mode) && !caches_.hold(path) && !status_of(path).exists)
      missing[fs::path(path).parent_path()].insert(file->identity);
  }
  std::error_code ignored;
  for (const auto& [folder, files] : missing) {
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      if (files.contains(status_of(entry.path()).identity) &&
          !history_.present().contains(entry.path()))
        unseen_.push_back({.path = entry.path(), .is_there = true});
    }
  }
}

void LaunchLedger::seal() {
  if (std::exchange(is_sealed_, true)) return;
  tracers_.clear();
  journal_.touch();
  leave_shared_files();
  for (const std::string& path : history_.open_paths())
    journal_.ledger().settle(path.c_str(), /*has_ended=*/true);
  for (const auto& [path, file] : history_.present()) {
    if (file->is_made && !file->replaces_old && caches_.hold(path)) journal_.leave(file->identity);
  }
  read_on();
  if (!survey_) return find_renamed();
  std::vector<fs::path> seen;
  for (const FileHistory::Step& step : history_.steps()) {
    if (S_ISDIR(step.event.mode) && step.event.act != Act::kRenamed) continue;
    seen.emplace_back(step.event.path);
    if (step.event.act == Act::kRenamed) seen.emplace_back(step.event.other);
  }
  unseen_ = survey_->changes_beside({seen.begin(), seen.end()});
  std::erase_if(unseen_, [&](const auto& change) { return caches_.hold(change.path); });
}

void LaunchLedger::seal_abandoned() {
  constexpr int64_t kTimeToDie = 5 * preload::kNanoseconds;
  const int64_t last_alive = journal_.touched_ns() + kTimeToDie;
  read_on();
  for (const std::string& path : history_.open_paths()) {
    if (status_of(path).stamp.modified_ns > last_alive) leave(*history_.present().at(path));
  }
  seal();
}

std::set<fs::path> LaunchLedger::changed_paths() const {
  std::set<fs::path> paths;
  for (const auto& [path, file] : history_.present()) {
    if (!file->stays) paths.insert(path);
  }
  for (const FileHistory::Step& step : history_.steps()) {
    if (!step.file->is_made) paths.insert(step.file->first_path);
  }
  std::erase_if(paths, [&](const fs::path& path) { return is_code(path) || caches_.hold(path); });
  return paths;
}

void LaunchLedger::describe_leftovers(ArtifactList& list) const {
  list.used_leftovers = lacks_files_;
  const auto holds_leftover = [&](const fs::path& path) {
    const auto below = leftovers_.lower_bound(path);
    return below != leftovers_.end() && is_within(*below, path);
  };
  for (const JournalEvent& use : history_.uses()) {
    if (!holds_leftover(use.path)) continue;
    list.used_leftovers = true;
    if (use.act == Act::kRead && S_ISREG(use.mode)) list.leftovers.push_back(shown_name(use.path));
  }
  // Only a file that is written anew owes nothing to its old self.
  for (const FileHistory::Step& step : history_.steps()) {
    const bool is_overwritten = step.event.act == Act::kChanged && step.event.truncates;
    list.used_leftovers |=
        !step.file->is_made && !is_overwritten && leftovers_.contains(step.file->first_path);
  }
}

std::vector<std::string> LaunchLedger::made_below(const fs::path& folder) const {
  constexpr size_t kMost = 10'000;
  std::vector<std::string> made;
  for (const auto& [path, file] : history_.present()) {
    if (made.size() < kMost && file->is_made && !file->replaces_old && !file->stays &&
        is_within(path, folder) && !caches_.may_hold(path))
      made.push_back(fs::path(path).lexically_relative(folder));
  }
  return made;
}

fs::path LaunchLedger::old_self_of(const std::string& path) const {
  for (const FileHistory::Step& step : history_.steps()) {
    const JournalEvent& event = step.event;
    if (event.path != path || (event.act != Act::kChanged && event.act != Act::kRemoved)) continue;
    return event.kept ? journal_.old_self(event) : "";
  }
  return path;
}

void LaunchLedger::note_copy(const FileHistory::File& file, const FileStatus& copy) {
  const preload::Event event{
      .act = Act::kCopied, .file = copy.identity, .extra = file.first_offset};
  journal_.add(event);
  history_.add({event});  // even if the disk had no room for it
}

void LaunchLedger::leave(const FileHistory::File& file) {
  journal_.leave(file.identity);
  read_on();
}

}  // namespace traindiff::workspace
