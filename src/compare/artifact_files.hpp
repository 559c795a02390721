#pragma once

#include <string>
#include <vector>

#include "formats/checkpoint.hpp"
#include "recording/recording.hpp"

namespace traindiff {

// A checkpoint or another file that a run wrote, as its recording keeps it.
struct Artifact {
  std::string name;
  fs::path path;
  bool is_checkpoint;
};

std::vector<Artifact> artifacts_of(const Recording& recording);

// The file as one tensor of bytes.
Checkpoint bytes_of(const fs::path& file, const std::string& name);

}  // namespace traindiff
