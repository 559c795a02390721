#pragma once

#include <functional>
#include <vector>

#include "recorder/native_tensor.hpp"
#include "recorder/session.hpp"

namespace traindiff::recorder {

// All that the recorder knows in this process. A forked child starts afresh.
struct ProcessState {
  explicit ProcessState(const fs::path& recording) : session(recording) {}

  Session session;
  std::vector<NativeTensor> registered;
  bool begun = false;
  bool may_continue = false;  // a native training has finished, and another may follow
};

// Runs `work` under the lock, if this process is being recorded. An exception ends the recording
// as incomplete and gives TRAINDIFF_ERROR; otherwise the result is that of `work`.
int with_recorder(const std::function<int(ProcessState&)>& work) noexcept;

// For calls whose failure leaves the recording as it is: an exception gives TRAINDIFF_ERROR.
int reporting_errors(const std::function<int()>& work) noexcept;
void under_recorder_lock(const std::function<void()>& work);

// A marked training has a state of its own. It records into the launcher's folder if there is
// one, and otherwise into the one from `make_folder`. Both callbacks run under the lock.
void begin_marked_state(const std::function<fs::path()>& make_folder);
void end_marked_state(const std::function<void(const Session&, const fs::path& recording)>& keep);
bool is_marked();

const char* last_recorder_error();

// The rank that the environment gives this process, or 0.
int rank_from_environment();
// The number of ranks, or 1.
int world_from_environment();

}  // namespace traindiff::recorder
