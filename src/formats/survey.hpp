#pragma once

#include <string>
#include <vector>

#include "formats/checkpoint.hpp"

namespace traindiff {

// Everything below a folder, sorted into checkpoints and the rest.
struct Survey {
  std::vector<FoundCheckpoint> checkpoints;  // in step order
  std::vector<fs::path> other_files;
  std::vector<std::string> unentered;  // caches, and links to folders that are covered already
};

Survey survey_folder(const fs::path& folder);

}  // namespace traindiff
