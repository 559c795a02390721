#pragma once

#include <functional>

#include <chrono>
#include "base/files.hpp"

namespace traindiff::launch {

// The work of the process between the launcher and the command. It runs `become_command` in a
// child with a process group of its own, closes its copy of `child_only`, and adopts every orphan.
// Once the command has exited or `lifeline` is closed, it ends all descendants and returns the
// command's wait status.
int supervise(const std::function<void()>& become_command, FileDescriptor& child_only,
              const FileDescriptor& lifeline, std::chrono::seconds time_to_clean_up);

}  // namespace traindiff::launch
