#include "recorder/process_state.hpp"

#include <pthread.h>
#include <traindiff/traindiff.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "base/error.hpp"
#include "recording/ranks.hpp"

namespace traindiff::recorder {
namespace {

std::mutex lock;
// Never destroyed: other threads and exit handlers may call in at any time.
ProcessState* state = nullptr;
bool unusable = false;
std::atomic<bool> marked = false;
thread_local std::string last_error;

// Read when the library is loaded, before the program can clear its environment.
const std::string* const recording = [] {
  const char* path = std::getenv(kRecordingVariable);
  return new std::string(path != nullptr ? path : "");
}();

// A wrapper script or a pipe can hide that a training process failed.
[[maybe_unused]] void note_exit_status(int status, void* /*unused*/) {
  const std::lock_guard guard(lock);
  if (status != 0 && state != nullptr && state->session.is_training() &&
      !state->session.should_stop()) {
    state->session.fail("a training process exited with status " + std::to_string(status));
  } else if (state != nullptr && !state->session.is_training()) {
    reporting_errors([] {
      state->session.skip_logged_values();
      return TRAINDIFF_OK;
    });
  }
}

void install_handlers() {
  const auto in_child = [] {
    state = nullptr;
    marked = false;
    lock.unlock();
  };
  ::pthread_atfork([] { lock.lock(); }, [] { lock.unlock(); }, in_child);
#if defined(__GLIBC__)
  ::on_exit(note_exit_status, nullptr);
#endif
}

std::unique_lock<std::mutex> take_lock() {
  static std::once_flag handlers;
  std::call_once(handlers, install_handlers);
  return std::unique_lock(lock);
}

const RankVariables* rank_variables() {
  for (const RankVariables& variables : kRankVariables) {
    if (parse_rank(std::getenv(variables.rank))) return &variables;
  }
  return nullptr;
}

// Every rank answers the roll as it loads this library, whether or not it goes on to train.
int note_rank(ProcessState& process) {
  const RankVariables& variables = *rank_variables();
  process.session.note(json_of(note::Rank{variables.rank, rank_from_environment(),
                                          *parse_rank(std::getenv(variables.world))}));
  return TRAINDIFF_OK;
}

[[maybe_unused]] const bool is_on_roll = [] {
  const RankVariables* variables = rank_variables();
  return variables != nullptr && parse_rank(std::getenv(variables->world)) > 1 &&
         with_recorder(note_rank) == TRAINDIFF_OK;
}();

}  // namespace

int with_recorder(const std::function<int(ProcessState&)>& work) noexcept {
  if (recording->empty() && !marked) return TRAINDIFF_OK;
  const auto guard = take_lock();
  if (unusable || (recording->empty() && !marked)) return TRAINDIFF_OK;
  try {
    if (state == nullptr) state = new ProcessState(*recording);
    return work(*state);
  } catch (const std::exception& error) {
    last_error = error.what();
    std::fprintf(stderr, "traindiff: recording stopped: %s\n", error.what());
    if (state == nullptr) {
      unusable = true;
    } else {
      state->may_continue = false;
      state->session.fail("recording stopped: " + last_error);
    }
    return TRAINDIFF_ERROR;
  }
}

int reporting_errors(const std::function<int()>& work) noexcept {
  try {
    return work();
  } catch (const std::exception& error) {
    last_error = error.what();
    return TRAINDIFF_ERROR;
  }
}

void under_recorder_lock(const std::function<void()>& work) {
  const auto guard = take_lock();
  work();
}

void begin_marked_state(const std::function<fs::path()>& make_folder) {
  const auto guard = take_lock();
  if (marked) throw Error("marked trainings cannot be nested: end the one in progress first");
  if (state != nullptr && state->session.is_training() && !state->session.is_finished())
    throw Error("a training is in progress: call traindiff_finish before marking the next");
  const fs::path folder = make_folder();
  delete std::exchange(state, new ProcessState(recording->empty() ? folder : fs::path(*recording)));
  marked = true;
}

void end_marked_state(const std::function<void(const Session&, const fs::path&)>& keep) {
  const auto guard = take_lock();
  if (!marked.exchange(false)) throw Error("no marked training is in progress");
  const std::unique_ptr<ProcessState> ended(std::exchange(state, nullptr));
  keep(ended->session, *recording);
}

bool is_marked() { return marked; }

const char* last_recorder_error() { return last_error.c_str(); }

int world_from_environment() {
  const RankVariables* variables = rank_variables();
  return variables != nullptr ? parse_rank(std::getenv(variables->world)).value_or(1) : 1;
}

int rank_from_environment() {
  const RankVariables* variables = rank_variables();
  return variables != nullptr ? *parse_rank(std::getenv(variables->rank)) : 0;
}

}  // namespace traindiff::recorder
