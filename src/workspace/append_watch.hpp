#pragma once

#include <map>
#include <vector>

#include "workspace/file_history.hpp"

namespace traindiff::workspace {

// Where a launch appends to a file through stdio or a shell's redirection, its rows cannot be told
// from another program's. This notices whether there was another program.
class AppendWatch {
 public:
  void count_closes();

  // The files that were closed more often than the launch has opened them.
  std::vector<const FileHistory::File*> shared_files(const FileHistory& history);

 private:
  struct Watched {
    const FileHistory::File* file = nullptr;
    const FileHistory::Tenure* tenure = nullptr;
    int64_t closes = 0;
  };

  FileDescriptor events_;
  std::map<int, Watched> watched_;
};

}  // namespace traindiff::workspace
