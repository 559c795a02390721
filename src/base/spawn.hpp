#pragma once

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

namespace traindiff::inline base {

// Ends in null, as exec wants its arguments and its environment.
std::vector<char*> pointers_to(std::vector<std::string>& texts);

// Starts a helper of ours, which gets the first descriptor of each pair under the second's number.
// Throws an Error that says it cannot start `description`.
pid_t spawn(std::vector<std::string> command, const std::vector<std::pair<int, int>>& descriptors,
            const std::string& description);

// It gives no status, since a process that ignores SIGCHLD gets none.
void wait_for_exit(pid_t child);

}  // namespace traindiff::inline base
