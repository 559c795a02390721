#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "recording/manifest.hpp"

namespace traindiff::launch {

struct ProcessSpec {
  std::vector<std::string> command;
  Settings environment;
  bool fixed_addresses = false;
  std::chrono::seconds time_to_clean_up{2};  // between being asked to end and being killed
  fs::path output;  // takes standard output and error; empty to leave them as ours
};

// Containers often forbid it.
bool can_fix_addresses();

// Becomes the command, or throws an Error.
[[noreturn]] void replace_this_process(const ProcessSpec& spec);

// A command and everything that it starts. A supervising process ends them all when the command
// exits, when this object is destroyed, and when the launcher dies, even by SIGKILL.
class Process {
 public:
  explicit Process(const ProcessSpec& spec);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // The outcome, once the command and all its descendants are gone.
  std::optional<Outcome> wait_for(std::chrono::milliseconds time);

  // Asks them to end, kills those that do not, and waits.
  Outcome terminate();

 private:
  pid_t supervisor_ = -1;
  FileDescriptor lifeline_;  // the supervisor ends everything when this is closed
  FileDescriptor result_;
};

}  // namespace traindiff::launch
