#pragma once

#include <functional>
#include <optional>

#include "recording/manifest.hpp"
#include "workspace/launch_ledger.hpp"
#include "workspace/named_files.hpp"

namespace traindiff::workspace {

struct OutputRequest {
  fs::path recording;
  // A recording whose files need no second copy here. It may be empty.
  fs::path reference;
  bool keeps_copies = true;  // of checkpoints, to size differences with
  uint64_t room = 0;         // for those, in bytes; without a copy, a difference is still found
  bool has_trained = false;
  bool made_optimizer = false;
  std::set<fs::path> logs;         // files that Python's logging module wrote, whatever their names
  std::vector<std::string> uuids;  // the first digits of those that Python made up
  std::vector<double> made_up_times;
  std::function<std::string(std::string)> without_secrets;
};

// Describes in the recording every file that a sealed launch has left, and fills in
// `manifest.artifacts`, whose patterns are given.
void collect_outputs(const LaunchLedger& launch, const NamedFiles& named,
                     const OutputRequest& request, Manifest& manifest);

}  // namespace traindiff::workspace
