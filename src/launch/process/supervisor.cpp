#include "launch/process/supervisor.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <map>
#include <optional>
#include <vector>

namespace traindiff::launch {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToFollow = 300ms;  // helpers leave by themselves when their parent is gone

pid_t number_at(const char* text) { return static_cast<pid_t>(std::strtol(text, nullptr, 10)); }

// Process groups are not enough: torchrun and daemons start sessions of their own.
std::vector<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (fs::directory_iterator entry("/proc", ignored), end; entry != end;
       entry.increment(ignored)) {
    // "pid (name) state parent ...", where the name can hold anything.
    std::string stat;
    if (number_at(entry->path().filename().c_str()) == 0) continue;
    std::getline(std::ifstream(entry->path() / "stat"), stat, '\0');
    const size_t name_end = stat.rfind(')');
    if (name_end == std::string::npos || name_end + 4 >= stat.size()) continue;
    children.emplace(number_at(&stat[name_end + 4]), number_at(stat.c_str()));
  }
  std::vector<pid_t> found = {::getpid()};
  for (size_t i = 0; i < found.size(); ++i) {
    const auto [first, last] = children.equal_range(found[i]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
    children.erase(first, last);
  }
  return {found.begin() + 1, found.end()};
}

void signal_descendants(int signal) {
  for (const pid_t pid : descendants()) ::kill(pid, signal);
}

class Children {
 public:
  Children(pid_t command, const sigset_t& child_signal)
      : command_(command), exits_(::signalfd(-1, &child_signal, SFD_NONBLOCK | SFD_CLOEXEC)) {}

  int status() const { return status_.value_or(SIGKILL); }

  // False if the lifeline was closed first.
  bool wait_for_command(const FileDescriptor& lifeline) {
    while (reap() && !status_) {
      std::array<pollfd, 2> events = {{{exits_.get(), POLLIN}, {lifeline.get(), POLLIN}}};
      if (::poll(events.data(), events.size(), 1000) > 0 && events[1].revents != 0) return false;
    }
    return true;
  }

  bool all_gone_within(std::chrono::milliseconds time) {
    const auto deadline = std::chrono::steady_clock::now() + time;
    while (reap()) {
      if (std::chrono::steady_clock::now() >= deadline) return false;
      pollfd event{exits_.get(), POLLIN};
      ::poll(&event, 1, 20);
    }
    return true;
  }

 private:
  // Whether any child is left.
  bool reap() {
    for (signalfd_siginfo seen; ::read(exits_.get(), &seen, sizeof seen) > 0;) {
    }
    while (true) {
      int status = 0;
      const pid_t pid = ::waitpid(-1, &status, WNOHANG);
      if (pid <= 0) return pid == 0;
      if (pid == command_) status_ = status;
    }
  }

  pid_t command_;
  FileDescriptor exits_;
  std::optional<int> status_;
};

}  // namespace

int supervise(const std::function<void()>& become_command, FileDescriptor& child_only,
              const FileDescriptor& lifeline, std::chrono::seconds time_to_clean_up) {
  // Signals that end the launcher must not end us: we clean up after it.
  sigset_t everything;
  sigset_t original;
  ::sigfillset(&everything);
  ::sigprocmask(SIG_BLOCK, &everything, &original);
  ::setpgid(0, 0);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);

  const pid_t command = ::fork();
  if (command < 0) return SIGKILL;
  if (command == 0) {
    ::setsid();  // Without a terminal, a prompt for a password fails and does not wait unseen.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::sigprocmask(SIG_SETMASK, &original, nullptr);
    become_command();
    ::_exit(127);
  }
  child_only = {};

  sigset_t child_signal;
  ::sigemptyset(&child_signal);
  ::sigaddset(&child_signal, SIGCHLD);
  Children children(command, child_signal);
  if (children.wait_for_command(lifeline) && children.all_gone_within(kTimeToFollow)) {
    return children.status();
  }
  signal_descendants(SIGTERM);
  // A process that we may not signal, such as one under sudo, must not hang us.
  constexpr int kMostKills = 100;
  for (int kills = 0; kills < kMostKills; ++kills) {
    if (children.all_gone_within(kills == 0 ? time_to_clean_up : 100ms)) break;
    signal_descendants(SIGKILL);
  }
  return children.status();
}

}  // namespace traindiff::launch
