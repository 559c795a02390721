#pragma once

#include <string>
#include <vector>

#include "formats/checkpoint.hpp"

namespace traindiff::formats {

// Everything below a folder, sorted into checkpoints and the rest.
struct Survey {
  std::vector<FoundCheckpoint> checkpoints;  // in step order
  std::vector<fs::path> other_files;
  std::vector<std::string> unentered;  // caches, and links to folders that are covered already
};

Survey survey_folder(const fs::path& folder);

// The same for files that may lie anywhere, by their absolute paths. They come in no order.
Survey survey_files(const std::vector<fs::path>& files);

}  // namespace traindiff::formats
