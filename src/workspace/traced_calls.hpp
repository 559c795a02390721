#pragma once

#include <sys/types.h>

#include <array>
#include <set>
#include <string>

#include "preload/ledger.hpp"

namespace traindiff::workspace {

// A call that a traced thread is about to make.
struct SystemCall {
  pid_t thread = 0;
  uint64_t number = 0;
  std::array<uint64_t, 6> words{};
};

// Does for a traced thread what the preloaded library's hooks do. True if the call changes a file:
// it has then been made through `make`, or refused.
bool note_call(const SystemCall& call, const preload::Ledger& ledger,
               const std::set<std::string>& names, preload::Call make);

}  // namespace traindiff::workspace
