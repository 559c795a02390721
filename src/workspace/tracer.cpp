#include "workspace/tracer.hpp"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <map>

#include <algorithm>
#include <optional>
#include "preload/programs.hpp"
#include "workspace/traced_calls.hpp"

namespace traindiff {
namespace {

constexpr int kAtCall = SIGTRAP | 0x80;

class Tracing {
 public:
  Tracing(preload::Ledger ledger, std::set<std::string> names)
      : ledger_(ledger), names_(std::move(names)) {}

  bool attach(pid_t thread) {
    // If the launcher is killed, nothing may run on unwatched.
    constexpr long kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                              PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;
    if (::ptrace(PTRACE_SEIZE, thread, 0, kOptions) != 0) return false;
    first_ = thread;
    is_watched_[thread] = false;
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
    if (preload::reach_of(program.c_str()) != preload::Reach::kTracer) return let_go(thread);
    is_watched_[thread] = true;
    resume(thread);
  }

  void on_child(pid_t parent) {
    unsigned long number = 0;
    ::ptrace(PTRACE_GETEVENTMSG, parent, 0, &number);
    const auto child = static_cast<pid_t>(number);
    is_watched_[child] = is_watched_[parent];
    if (early_.erase(child) > 0) resume(child);
    // With posix_spawn, it is the child that becomes the program.
    parent == first_ && !is_watched_[parent] ? let_go(parent) : resume(parent);
  }

  void on_call(pid_t thread) {
    __ptrace_syscall_info call{};
    ::ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call);
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY) return resume(thread);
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
    const bool went_through_ledger = note_call(traced, ledger_, names_, make_call);
    if (next_stop) return handle(thread, *next_stop);
    // The ledger has refused the call, and a thread that is killed here does not make it.
    if (went_through_ledger) ::kill(thread, SIGKILL);
    resume(thread);
  }

  preload::Ledger ledger_;
  std::set<std::string> names_;
  pid_t first_ = 0;
  std::map<pid_t, bool> is_watched_;  // false until it has become such a program
  std::set<pid_t> early_;
};

}  // namespace

Tracer::Tracer(pid_t thread, std::string journal, std::string workspace,
               std::set<std::string> names) {
  std::promise<bool> attached;
  std::future<bool> answer = attached.get_future();
  // The kernel takes orders only from the very thread that has attached.
  thread_ = std::jthread([thread, journal = std::move(journal), workspace = std::move(workspace),
                          names = std::move(names), attached = std::move(attached)]() mutable {
    sigset_t everything;
    ::sigfillset(&everything);
    ::pthread_sigmask(SIG_BLOCK, &everything, nullptr);
    Tracing tracing({journal.c_str(), workspace.c_str()}, std::move(names));
    const bool works = tracing.attach(thread);
    attached.set_value(works);
    if (works) tracing.run();
  });
  is_attached_ = answer.get();
}

}  // namespace traindiff
