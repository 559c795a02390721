#pragma once

#include <cstdint>

#include "base/files.hpp"
#include "recording/log_format.hpp"

// Where things lie in a recording's folder.
namespace traindiff::inline recording::layout {

inline fs::path manifest(const fs::path& root) { return root / "manifest.json"; }
inline fs::path output(const fs::path& root) { return root / "output.log"; }
inline fs::path logs(const fs::path& root) { return root / "processes"; }
inline fs::path tapes(const fs::path& root) { return root / "tapes"; }
inline fs::path artifacts(const fs::path& root) { return root / "artifacts"; }
inline fs::path saved_files(const fs::path& root) { return root / "saved.files"; }
// Holds a folder, laid out like the root, for each launcher but the first.
inline fs::path launchers(const fs::path& root) { return root / "launchers"; }

inline fs::path log(const fs::path& root, const Place& place) {
  return logs(root) / (place.name() + ".log");
}

inline fs::path values(const fs::path& root) { return root / "values"; }
inline fs::path values(const fs::path& root, const Place& place, const Moment& moment) {
  return values(root) / place.name() / moment.label();
}
// Only the first launcher has one. It covers the values of all.
inline fs::path value_index(const fs::path& root) { return values(root) / "index"; }
// A link to another recording, whose values this one does not store again.
inline fs::path lender(const fs::path& root) { return values(root) / "lender"; }

// Shared by the launcher and the recorders while the run lasts, then removed.
inline fs::path live(const fs::path& root) { return root / "live"; }
inline fs::path plan(const fs::path& root) { return live(root) / "plan"; }
inline fs::path given_tape(const fs::path& root) { return live(root) / "tape"; }
inline fs::path presence(const fs::path& root) { return live(root) / "launcher"; }
inline fs::path ledger(const fs::path& root) { return live(root) / "ledger"; }
inline fs::path lanes(const fs::path& root) { return live(root) / "lanes"; }

// The content of a lane's file. The process that trains in the lane holds a lock on it.
struct LaneState {
  int64_t parts = 0;
  int64_t steps = 0;
  int64_t stopped = 0;  // the recorder has asked the training to stop
};

}  // namespace traindiff::inline recording::layout
