#include "workspace/tracer.hpp"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <map>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>
#include "preload/programs.hpp"
#include "workspace/traced_calls.hpp"

namespace traindiff::workspace {
namespace {

constexpr int kAtCall = SIGTRAP | 0x80;

// A file that stays under its name was no temporary one.
constexpr int kMostIdleCalls = 20'000;

// Tells a call that the preloaded library has seen already from one that it has not.
class LibcRanges {
 public:
  bool hold(pid_t thread, uint64_t address) {
    const auto [known, is_new] = known_.try_emplace(address);
    if (!is_new) return known->second;
    std::ifstream maps(fmt::format("/proc/{}/maps", thread));
    for (std::string line; std::getline(maps, line);) {
      char* dash = nullptr;
      if (address < std::strtoull(line.c_str(), &dash, 16) ||
          address >= std::strtoull(dash + 1, nullptr, 16))
        continue;
      const std::string_view name = preload::last_name(line);
      known->second = name.starts_with("libc.so") || name.starts_with("libc-") ||
                      name.starts_with("libpthread");
    }
    return known->second;
  }

 private:
  std::map<uint64_t, bool> known_;
};

}  // namespace

class Tracer::Tracing {
 public:
  explicit Tracing(Setup setup)
      : setup_(std::move(setup)), ledger_(setup_.journal.c_str(), setup_.workspace.c_str()) {
    if (is_borrowed()) temporaries_.push_back(setup_.temporary);
  }

  bool takes_on(pid_t thread, const std::string& temporary) {
    const std::scoped_lock lock(mutex_);
    if (!is_borrowed()) return watched_.contains(thread);
    if (thread != setup_.thread || temporaries_.empty()) return false;
    if (!temporary.empty()) temporaries_.push_back(temporary);
    idle_calls_ = 0;
    return true;
  }

  bool attach() {
    const pid_t thread = setup_.thread;
    // If the launcher is killed, nothing may run on unwatched.
    constexpr long kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                              PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;
    if (::ptrace(PTRACE_SEIZE, thread, 0, kOptions) != 0) return false;
    is_watched_[thread] = is_borrowed();
    int status = 0;
    __ptrace_syscall_info call{};
    const bool works = ::ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0 &&
                       ::waitpid(thread, &status, __WALL) == thread &&
                       ::ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call) > 0;
    if (works) {
      handle(thread, status);
    } else {
      ::ptrace(PTRACE_DETACH, thread, 0, 0);
    }
    return works;
  }

  void run() {
    int status = 0;
    for (pid_t thread = 0; (thread = ::waitpid(-1, &status, __WALL | __WNOTHREAD)) > 0;)
      handle(thread, status);
  }

 private:
  bool is_borrowed() const { return !setup_.temporary.empty(); }

  // Lets a borrowed thread go once its temporary files are gone.
  bool has_let_go(pid_t thread) {
    const std::scoped_lock lock(mutex_);
    if (!is_borrowed() || thread != setup_.thread || has_started_program_) return false;
    int64_t bytes = 0;
    std::erase_if(temporaries_, [&](const std::string& path) {
      const preload::FileStatus status = preload::status_of(path.c_str());
      bytes += status.stamp.size;
      return !status.exists;
    });
    idle_calls_ = std::exchange(bytes_, bytes) == bytes ? idle_calls_ + 1 : 0;
    if (idle_calls_ > kMostIdleCalls) temporaries_.clear();
    if (temporaries_.empty()) let_go(thread);
    return temporaries_.empty();
  }

  void set_watched(pid_t thread, bool is_watched) {
    is_watched_[thread] = is_watched;
    const std::scoped_lock lock(mutex_);
    if (is_watched) watched_.insert(thread);
  }

  void resume(pid_t thread, int signal = 0) {
    ::ptrace(is_watched_[thread] ? PTRACE_SYSCALL : PTRACE_CONT, thread, 0, long{signal});
  }

  void let_go(pid_t thread) {
    is_watched_.erase(thread);
    ::ptrace(PTRACE_DETACH, thread, 0, 0);
  }

  void handle(pid_t thread, int status) {
    if (!WIFSTOPPED(status)) {
      is_watched_.erase(thread);
      return;
    }
    // A new thread may stop before its parent has said that it is there.
    if (!is_watched_.contains(thread)) {
      early_.insert(thread);
      return;
    }
    const int signal = WSTOPSIG(status);
    switch (status >> 16) {
      case PTRACE_EVENT_EXEC:
        return on_exec(thread);
      case PTRACE_EVENT_CLONE:
      case PTRACE_EVENT_FORK:
      case PTRACE_EVENT_VFORK:
        return on_child(thread);
      case PTRACE_EVENT_STOP:
        if (signal == SIGTRAP) return resume(thread);
        ::ptrace(PTRACE_LISTEN, thread, 0, 0);  // stopped by job control
        return;
      default:
        return signal == kAtCall ? on_call(thread) : resume(thread, signal);
    }
  }

  void on_exec(pid_t thread) {
    const std::string program = fmt::format("/proc/{}/exe", thread);
    has_started_program_ |= thread == setup_.thread;
    if (preload::reach_of(program.c_str()) != preload::Reach::kTracer) {
      const std::scoped_lock lock(mutex_);
      watched_.erase(thread);
      if (thread == setup_.thread) temporaries_.clear();
      return let_go(thread);
    }
    set_watched(thread, true);
    resume(thread);
  }

  void on_child(pid_t parent) {
    unsigned long number = 0;
    ::ptrace(PTRACE_GETEVENTMSG, parent, 0, &number);
    const auto child = static_cast<pid_t>(number);
    set_watched(child, is_watched_[parent] && (!is_borrowed() || parent != setup_.thread));
    if (early_.erase(child) > 0) resume(child);
    // With posix_spawn, it is the child that becomes the program.
    parent == setup_.thread && !is_watched_[parent] ? let_go(parent) : resume(parent);
  }

  void on_call(pid_t thread) {
    __ptrace_syscall_info call{};
    ::ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call);
    if (has_let_go(thread)) return;
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY || libc_.hold(thread, call.instruction_pointer))
      return resume(thread);
    std::optional<int> next_stop;
    const auto make_call = [&] {
      ::ptrace(PTRACE_SYSCALL, thread, 0, 0);
      ::waitpid(thread, &next_stop.emplace(), __WALL);
      __ptrace_syscall_info end{};
      ::ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof end, &end);
      // If it was killed meanwhile, the call may have been made.
      return end.op == PTRACE_SYSCALL_INFO_EXIT && end.exit.is_error != 0 ? -1 : 0;
    };
    SystemCall traced{thread, call.entry.nr};
    std::copy_n(call.entry.args, traced.words.size(), traced.words.begin());
    const bool went_through_ledger = note_call(traced, ledger_, setup_.names, make_call);
    if (next_stop) return handle(thread, *next_stop);
    // The ledger has refused the call, and a thread that is killed here does not make it.
    if (went_through_ledger) ::kill(thread, SIGKILL);
    resume(thread);
  }

  Setup setup_;
  preload::Ledger ledger_;
  LibcRanges libc_;
  std::map<pid_t, bool> is_watched_;  // false until it has become such a program
  std::set<pid_t> early_;
  bool has_started_program_ = false;
  int64_t bytes_ = 0;

  std::mutex mutex_;  // for the rest, which the launcher asks about
  std::set<pid_t> watched_;
  std::vector<std::string> temporaries_;
  int idle_calls_ = 0;
};

bool Tracer::takes_on(pid_t thread, const std::string& temporary) const {
  return is_attached_ && tracing_->takes_on(thread, temporary);
}

Tracer::Tracer(Setup setup) : tracing_(std::make_shared<Tracing>(std::move(setup))) {
  std::promise<bool> attached;
  std::future<bool> answer = attached.get_future();
  // The kernel takes orders only from the very thread that has attached.
  thread_ = std::jthread([tracing = tracing_, attached = std::move(attached)]() mutable {
    sigset_t everything;
    ::sigfillset(&everything);
    ::pthread_sigmask(SIG_BLOCK, &everything, nullptr);
    const bool works = tracing->attach();
    attached.set_value(works);
    if (works) tracing->run();
  });
  is_attached_ = answer.get();
}

}  // namespace traindiff::workspace
