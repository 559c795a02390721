#pragma once

#include <sys/types.h>

#include <memory>
#include <set>
#include <string>
#include <thread>

namespace traindiff::workspace {

// Keeps the ledger for calls that do not pass through libc, as a debugger would: it stops a thread
// at each system call. A child that runs an ordinary program is let go.
class Tracer {
 public:
  struct Setup {
    pid_t thread = 0;
    // The thread is traced while this file has its name. If there is none, the thread is about to
    // start a program, which is traced to its end.
    std::string temporary;
    std::string journal;
    std::string workspace;
    std::set<std::string> names;  // of files whose every use is noted
  };
  explicit Tracer(Setup setup);

  // Where the system forbids it, the thread runs unwatched.
  bool is_attached() const { return is_attached_; }

  // True if `thread` is traced here already, and will be for as long as it would be anew.
  bool takes_on(pid_t thread, const std::string& temporary) const;

 private:
  class Tracing;

  bool is_attached_ = false;
  std::shared_ptr<Tracing> tracing_;
  std::jthread thread_;  // It ends with the last traced process.
};

}  // namespace traindiff::workspace
