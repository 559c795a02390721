#pragma once

#include <string>
#include <vector>

#include "formats/checkpoint.hpp"
#include "formats/support/tree.hpp"

namespace traindiff::formats {

struct FoundCheckpoint {
  fs::path path;
  std::vector<fs::path> files;  // with shards, index and external data
  TreePtr tree = disk();
  std::shared_ptr<const Checkpoint> unpacked;  // kept where reading it again would take long

  Checkpoint open() const;
};

// Everything below a folder, sorted into checkpoints and the rest.
struct Survey {
  std::vector<FoundCheckpoint> checkpoints;  // in step order
  std::vector<fs::path> other_files;
  std::vector<std::string> unentered;  // caches, and links to folders that are covered already
};

// A damaged checkpoint is listed, so that opening it says what is wrong; a file that holds no
// tensor is not.
Survey survey_folder(const fs::path& folder, const TreePtr& tree = disk());

// The same for files that may lie anywhere, by their absolute paths. They come in no order.
Survey survey_files(const std::vector<fs::path>& files);

}  // namespace traindiff::formats
