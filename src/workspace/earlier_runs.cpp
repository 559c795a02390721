#include "workspace/earlier_runs.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <set>

#include "base/error.hpp"
#include "workspace/workspace.hpp"

namespace traindiff::workspace {
namespace {

bool is_like(const Manifest& earlier, const Manifest& own) {
  constexpr int64_t kHour = 3'600'000'000'000;
  const int64_t ended = earlier.started_ns + static_cast<int64_t>(earlier.outcome.seconds * 1e9);
  return earlier.complete && !earlier.outcome.failed() && earlier.command == own.command &&
         earlier.directory == own.directory && earlier.every == own.every &&
         earlier.artifacts.is_whole && !earlier.artifacts.used_leftovers &&
         own.started_ns - ended < kHour;
}

}  // namespace

EarlierRuns earlier_runs_like(const Recording& run) {
  std::set<fs::path, std::greater<>> newest_first;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(cache_folder() / "runs", ignored))
    newest_first.insert(entry.path());
  for (const fs::path& folder : newest_first) {
    EarlierRuns found{
        .lock = FileDescriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))};
    if (!found.lock || ::flock(found.lock.get(), LOCK_SH | LOCK_NB) != 0) continue;
    try {
      for (const int number : {1, 2, 3}) {
        const fs::path each = run_folder(folder, number);
        if (is_recording(each) && is_like(Manifest::load(each), run.manifest()))
          found.runs.emplace_back(each);
      }
    } catch (const Error&) {
      continue;  // It only would have saved time.
    }
    if (!found.runs.empty()) return found;
  }
  return {};
}

}  // namespace traindiff::workspace
