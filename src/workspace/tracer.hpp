#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <thread>

#include "preload/ledger.hpp"

namespace traindiff {

// Keeps the ledger for a program that the preloaded library cannot enter, as a debugger would: it
// stops the program at each system call. A child that runs an ordinary program is let go.
class Tracer {
 public:
  // `thread` is about to start such a program. Every use of a file with one of `names` is noted.
  Tracer(pid_t thread, std::string journal, std::string workspace, std::set<std::string> names);

  // Where the system forbids it, the program runs unwatched.
  bool is_attached() const { return is_attached_; }

 private:
  bool is_attached_ = false;
  std::jthread thread_;  // It ends with the last traced process.
};

}  // namespace traindiff
